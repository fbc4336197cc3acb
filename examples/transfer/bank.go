package main

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"
)

// These are the only statements that the bank knows.
const (
	addToBalance  = "UPDATE accounts SET balance = balance + $2 WHERE name = $1 RETURNING balance"
	selectBalance = "SELECT balance FROM accounts WHERE name = $1"
)

// A mishap is something that goes wrong with one transaction.
type mishap int

const (
	conflict      mishap = iota + 1 // Its commit is refused.
	hungStatement                   // Its statements last until they are cancelled.
	slowCommit                      // Its commit succeeds after a second.
)

var errConflict = errors.New("could not serialize access")

// A bank is a database/sql driver for one table in memory. It is its own connection and
// transaction too, so it serves a pool of one, which never calls it from two goroutines at once.
type bank struct {
	balances map[string]int64
	mishaps  map[int]mishap // by the number of the transaction, from 1

	begun       int
	uncommitted map[string]int64 // nil outside a transaction
}

func (b *bank) Connect(context.Context) (driver.Conn, error) { return b, nil }
func (b *bank) Open(string) (driver.Conn, error)             { return b, nil }
func (b *bank) Driver() driver.Driver                        { return b }
func (b *bank) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (b *bank) Close() error                                 { return nil }

func (b *bank) Begin() (driver.Tx, error) {
	b.begun++
	b.uncommitted = maps.Clone(b.balances)
	return b, nil
}

func (b *bank) Commit() error {
	changed := b.uncommitted
	b.uncommitted = nil
	if b.mishaps[b.begun] == conflict {
		return errConflict
	}
	if b.mishaps[b.begun] == slowCommit {
		time.Sleep(time.Second)
	}
	b.balances = changed
	return nil
}

func (b *bank) Rollback() error {
	b.uncommitted = nil
	return nil
}

func (b *bank) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	account := args[0].Value.(string)
	switch {
	case query == selectBalance:
		return &row{balance: b.balances[account]}, nil
	case query != addToBalance || b.uncommitted == nil:
		return nil, fmt.Errorf("the bank cannot run %q here", query)
	case b.mishaps[b.begun] == hungStatement:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	b.uncommitted[account] += args[1].Value.(int64)
	return &row{balance: b.uncommitted[account]}, nil
}

// A row is the result of either statement.
type row struct {
	balance int64
	read    bool
}

func (r *row) Columns() []string { return []string{"balance"} }
func (r *row) Close() error      { return nil }

func (r *row) Next(into []driver.Value) error {
	if r.read {
		return io.EOF
	}
	into[0], r.read = r.balance, true
	return nil
}
