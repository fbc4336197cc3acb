package flux_test

import (
	"log/slog"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Many tests block for long enough to be warned of.
	goleak.VerifyTestMain(m)
}
