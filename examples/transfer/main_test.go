package main

import (
	"context"
	"database/sql"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output:
	// committed 30 from cash to rent
	// committed 50 from cash to savings
	// committed 15 from cash to rent
	// rolled back 40 from cash to savings
	// 5 left in cash
}

// withBank runs test in a bubble, and checks that it leaves the connection free.
func withBank(t *testing.T, mishaps map[int]mishap, test func(*testing.T, *sql.DB, *bank)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bank{balances: map[string]int64{"cash": 100, "rent": 0}, mishaps: mishaps}
		db := sql.OpenDB(b)
		defer db.Close()
		db.SetMaxOpenConns(1)
		test(t, db, b)
		assert.Zero(t, db.Stats().InUse)
		assert.Nil(t, b.uncommitted)
	})
}

func TestATransferIsCommittedOnceOrRolledBack(t *testing.T) {
	for name, test := range map[string]struct {
		mishaps  map[int]mishap
		amount   int64
		ending   error
		attempts int
		paid     int64
	}{
		"all is well":            {nil, 30, nil, 1, 30},
		"too little money":       {nil, 130, nil, 1, 0},
		"a conflict and a hang":  {map[int]mishap{1: conflict, 2: hungStatement}, 30, nil, 3, 30},
		"nothing but conflicts":  {map[int]mishap{1: conflict, 2: conflict, 3: conflict, 4: conflict}, 30, flux.ErrRetriesExhausted, 4, 0},
		"a commit that was late": {map[int]mishap{1: slowCommit}, 30, flux.ErrTimeout, 1, 30},
	} {
		t.Run(name, func(t *testing.T) {
			withBank(t, test.mishaps, func(t *testing.T, db *sql.DB, b *bank) {
				require.ErrorIs(t, run(t.Context(), db, io.Discard, transfer{"cash", "rent", test.amount}), test.ending)
				assert.Equal(t, test.attempts, b.begun)
				assert.Equal(t, map[string]int64{"cash": 100 - test.paid, "rent": test.paid}, b.balances)
			})
		})
	}
}

func TestTheEndOfTheContextRollsBack(t *testing.T) {
	withBank(t, map[int]mishap{1: hungStatement}, func(t *testing.T, db *sql.DB, b *bank) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, context.DeadlineExceeded, run(ctx, db, io.Discard, transfer{"cash", "rent", 30}))
		assert.EqualValues(t, 100, b.balances["cash"])
	})
}

func TestTransfersSideBySideShareTheOneConnection(t *testing.T) {
	withBank(t, map[int]mishap{3: conflict, 5: conflict}, func(t *testing.T, db *sql.DB, b *bank) {
		err := operators.FlatMap(func(int) flux.Flux[transfer] { return persist(db, transfer{"cash", "rent", 1}) })(flux.Range(0, 20)).
			ForEach(t.Context(), func(transfer) error {
				_, err := balance(db, "rent").BlockLast(t.Context()) // The next step needs the connection too.
				return err
			})
		require.NoError(t, err)
		assert.Equal(t, map[string]int64{"cash": 80, "rent": 20}, b.balances)
	})
}
