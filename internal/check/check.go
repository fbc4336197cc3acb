// Package check refuses bad arguments while a pipeline is being built, with a
// panic that names the function, the bound and the value.
package check

import "fmt"

// Positive panics unless v > 0.
func Positive[N ~int | ~int64](function, argument string, v N) {
	if v <= 0 {
		panic(fmt.Sprintf("%s: %s must be positive, got %v", function, argument, v))
	}
}

// NotNegative panics unless v >= 0.
func NotNegative[N ~int | ~int64](function, argument string, v N) {
	if v < 0 {
		panic(fmt.Sprintf("%s: %s must not be negative, got %v", function, argument, v))
	}
}

// NotNil panics unless the argument is present. The caller compares it with
// nil, which no constraint can do for every type of function.
func NotNil(function, argument string, present bool) {
	if !present {
		panic(function + ": " + argument + " must not be nil")
	}
}
