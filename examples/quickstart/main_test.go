package main

func Example() {
	main()
	// Output: SLUICE
}
