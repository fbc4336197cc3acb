package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// A transaction is anything that ends as *sql.Tx does.
type transaction interface {
	Commit() error
	Rollback() error
}

// inTransaction commits if work completes, and rolls back if it fails or is cancelled.
func inTransaction[Tx transaction, T any](begin func(context.Context) (Tx, error), work func(Tx) flux.Flux[T]) flux.Flux[T] {
	return flux.Transaction(begin, work, func(_ context.Context, tx Tx, cause error) error {
		if cause != nil {
			return tx.Rollback()
		}
		return tx.Commit()
	})
}

// A ledger is a transaction that prints what is done to it.
type ledger struct{ out io.Writer }

func (l ledger) Commit() error { return l.print("commit") }

func (l ledger) Rollback() error { return l.print("rollback") }

func (l ledger) print(words ...any) error {
	_, err := fmt.Fprintln(l.out, words...)
	return err
}

var errFrozen = errors.New("the account is frozen")

func (l ledger) add(account string, amount int) flux.Flux[int] {
	return flux.Go(func(context.Context) (int, error) {
		if account == "frozen" {
			return 0, errFrozen
		}
		return amount, l.print(account, amount)
	})
}

func showTransaction(ctx context.Context, out io.Writer) error {
	begin := func(ctx context.Context) (ledger, error) { return ledger{out}, ctx.Err() }
	transfer := func(from, to string) error {
		_, err := inTransaction(begin, func(tx ledger) flux.Flux[int] {
			return tx.add(from, -5).Transform(operators.Then[int](tx.add(to, 5)))
		}).BlockLast(ctx)
		return err
	}
	fmt.Fprintln(out, transfer("ada", "frozen"))
	return transfer("ada", "bob")
}
