package main

import (
	"context"
	"database/sql/driver"
	"errors"
)

// A lockedDatabase is a database/sql driver whose statements wait for a lock.
type lockedDatabase struct {
	waiting  chan struct{} // gets a value as each statement starts to wait
	unlocked chan struct{}
}

func (d *lockedDatabase) ExecContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Result, error) {
	d.waiting <- struct{}{}
	select {
	case <-d.unlocked:
		return driver.RowsAffected(1), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *lockedDatabase) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d *lockedDatabase) Open(string) (driver.Conn, error)             { return d, nil }
func (d *lockedDatabase) Driver() driver.Driver                        { return d }
func (*lockedDatabase) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (*lockedDatabase) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (*lockedDatabase) Close() error                                   { return nil }
