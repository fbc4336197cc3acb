package workload

import "sync"

// produce runs one stage on a goroutine, and closes its output when it returns.
func produce[T any](stage func(out chan<- T)) <-chan T {
	out := make(chan T, buffer)
	go func() {
		defer close(out)
		stage(out)
	}()
	return out
}

func filled[T any](first, second T) <-chan T {
	pair := make(chan T, 2)
	pair <- first
	pair <- second
	close(pair)
	return pair
}

func channelRange(n int) <-chan int {
	return produce(func(out chan<- int) {
		for v := range n {
			out <- v
		}
	})
}

func channelSum(in <-chan int) (sum int) {
	for v := range in {
		sum += v
	}
	return sum
}

func channelChain(n int) (int, error) {
	mapped := produce(func(out chan<- int) {
		for v := range channelRange(n) {
			out <- triple(v)
		}
	})
	return channelSum(produce(func(out chan<- int) {
		for v := range mapped {
			if even(v) {
				out <- v
			}
		}
	})), nil
}

func channelFlatMap(n int) (int, error) {
	return channelSum(produce(func(out chan<- int) {
		for v := range channelRange(n) {
			for inner := range filled(v, v+1) {
				out <- inner
			}
		}
	})), nil
}

func channelGroupBy(n int) (int, error) {
	groups, sums := map[int]chan int{}, make(chan int, buffer)
	for v := range n {
		group, open := groups[keyOf(v)]
		if !open {
			group = make(chan int, buffer)
			groups[keyOf(v)] = group
			go func() { sums <- channelSum(group) }()
		}
		group <- v
	}
	for _, group := range groups {
		close(group)
	}
	checksum := 0
	for range groups {
		checksum = mix(checksum, <-sums)
	}
	return checksum, nil
}

func channelHandOff(n int) (int, error) { return channelSum(channelRange(n)), nil }

func channelRelay(n int) (int, error) {
	return channelSum(produce(func(out chan<- int) {
		for v := range channelRange(n) {
			out <- v
		}
	})), nil
}

func channelParallel(n int) (int, error) {
	in := channelRange(n)
	return channelSum(produce(func(out chan<- int) {
		var workers sync.WaitGroup
		for range rails {
			workers.Go(func() {
				for v := range in {
					out <- work(v)
				}
			})
		}
		workers.Wait()
	})), nil
}
