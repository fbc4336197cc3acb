package kafka_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if group := os.Getenv(childVariable); group != "" {
		runChild(group)
	}
	goleak.VerifyTestMain(m)
}
