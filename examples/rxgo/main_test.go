package main

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output:
	// ship [TEA MILK]
	// ship [BREAD JAM]
	// ship [EGGS]
}
