package workload

func loopChain(n int) (sum int) {
	for v := range n {
		if v = triple(v); even(v) {
			sum += v
		}
	}
	return sum
}

func loopFlatMap(n int) (sum int) {
	for v := range n {
		for _, inner := range []int{v, v + 1} {
			sum += inner
		}
	}
	return sum
}

func loopGroupBy(n int) int {
	sums := map[int]int{}
	for v := range n {
		sums[keyOf(v)] += v
	}
	return mixAll(sums)
}

func mixAll(sums map[int]int) (checksum int) {
	for _, sum := range sums {
		checksum = mix(checksum, sum)
	}
	return checksum
}

func loopSum(n int) (sum int) {
	for v := range n {
		sum += v
	}
	return sum
}

func loopWork(n int) (sum int) {
	for v := range n {
		sum += work(v)
	}
	return sum
}
