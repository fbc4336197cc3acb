// Command transfer moves money between accounts with database/sql, on a pool of one
// connection. Each transfer is a transaction under a timeout and retries: it is committed
// once, or else rolled back. The database is a small fake, which has conflicts and hangs.
//
//	go run ./examples/transfer
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

const (
	attemptTimeout = 200 * time.Millisecond
	retries        = 3
)

type transfer struct {
	from, to string
	amount   int64
}

var errOverdrawn = errors.New("not enough money")

func main() {
	db := sql.OpenDB(&bank{
		balances: map[string]int64{"cash": 100, "rent": 0, "savings": 0},
		mishaps:  map[int]mishap{2: conflict, 4: hungStatement},
	})
	db.SetMaxOpenConns(1)
	err := run(context.Background(), db, os.Stdout,
		transfer{"cash", "rent", 30}, transfer{"cash", "savings", 50}, transfer{"cash", "rent", 15}, transfer{"cash", "savings", 40})
	if err := errors.Join(err, db.Close()); err != nil {
		log.Fatal(err)
	}
}

// run makes the transfers in order, and prints what became of each.
func run(ctx context.Context, db *sql.DB, out io.Writer, transfers ...transfer) error {
	reports := flux.Pipe2(flux.FromSlice(transfers),
		operators.ConcatMap(func(t transfer) flux.Flux[string] {
			name := fmt.Sprintf("%d from %s to %s", t.amount, t.from, t.to)
			return flux.Pipe2(persist(db, t),
				operators.Map(func(transfer) string { return "committed " + name }),
				operators.OnErrorReturn("rolled back "+name, errOverdrawn))
		}),
		operators.ConcatWith(balance(db, "cash")))
	return reports.ForEach(ctx, func(report string) error {
		_, err := fmt.Fprintln(out, report)
		return err
	})
}

// persist emits t once it is committed, and the connection is back in the pool. An attempt
// begins only when the last has rolled back, so one connection is enough.
func persist(db *sql.DB, t transfer) flux.Flux[transfer] {
	return flux.Transaction(
		func(ctx context.Context) (*sql.Tx, error) { return db.BeginTx(ctx, nil) },
		func(tx *sql.Tx) flux.Flux[transfer] {
			return flux.Go(func(ctx context.Context) (transfer, error) { return t, move(ctx, tx, t) })
		},
		func(_ context.Context, tx *sql.Tx, cause error) error {
			if cause != nil {
				return tx.Rollback()
			}
			return tx.Commit()
		},
	).Transform(
		operators.Timeout[transfer](attemptTimeout),
		operators.RetryWhen[transfer](operators.Backoff(retries, 10*time.Millisecond).Filter(func(err error) bool {
			return errors.Is(err, errConflict) || errors.Is(err, flux.ErrTimeout)
		})),
	)
}

func move(ctx context.Context, tx *sql.Tx, t transfer) error {
	var left int64
	if err := tx.QueryRowContext(ctx, addToBalance, t.to, t.amount).Scan(&left); err != nil {
		return fmt.Errorf("paying into %s: %w", t.to, err)
	}
	if err := tx.QueryRowContext(ctx, addToBalance, t.from, -t.amount).Scan(&left); err != nil {
		return fmt.Errorf("taking from %s: %w", t.from, err)
	}
	if left < 0 {
		return errOverdrawn
	}
	return nil
}

func balance(db *sql.DB, account string) flux.Flux[string] {
	return flux.Go(func(ctx context.Context) (string, error) {
		var left int64
		err := db.QueryRowContext(ctx, selectBalance, account).Scan(&left)
		return fmt.Sprintf("%d left in %s", left, account), err
	})
}
