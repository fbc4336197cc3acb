package operators_test

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	c "github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// rowRoom is more than any rule emits.
const rowRoom = 512

func fixedRow(name string, traits c.Trait, f flux.Flux[int]) c.Row {
	return c.Source(name, traits, func(*c.Kit) flux.Flux[int] { return f })
}

func sourceRows() []c.Row {
	minting := func(k *c.Kit) func(context.Context) (int, error) {
		return func(context.Context) (int, error) { k.Call("fn"); return k.Mint(), nil }
	}
	combining := func(k *c.Kit) func(a, b int) int {
		return func(a, b int) int { k.Call("combine"); k.Use(a, b); return 0 }
	}
	return []c.Row{
		fixedRow("flux.Just", 0, flux.Just(1, 2, 3, 4)),
		fixedRow("flux.FromSlice", 0, flux.FromSlice(make([]int, 100))),
		fixedRow("flux.Range", 0, flux.Range(0, 100)),
		fixedRow("flux.Empty", c.Silent, flux.Empty[int]()),
		fixedRow("flux.Error", c.Fails, flux.Error[int](errors.New("broken"))),
		fixedRow("flux.Never", c.Silent|c.Endless, flux.Never[int]()),
		fixedRow("flux.Delay", 0, flux.Delay(c.Tick)),
		fixedRow("flux.Interval", c.Endless|c.Fails, flux.Interval(c.Tick)),
		c.Source("flux.New", 0, func(k *c.Kit) flux.Flux[int] { return flux.New(k.Input().Attach) }),
		c.Source("flux.Defer", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Defer(func(context.Context) flux.Flux[int] { k.Call("fn"); return k.Input() })
		}),
		c.Source("flux.FromFunc", 0, func(k *c.Kit) flux.Flux[int] { return flux.FromFunc(minting(k)) }),
		c.Source("flux.FromFuncOn", 0, func(k *c.Kit) flux.Flux[int] { return flux.FromFuncOn(scheduler.NewBounded(2), minting(k)) }),
		c.Source("flux.Go", 0, func(k *c.Kit) flux.Flux[int] { return flux.Go(minting(k)) }),
		c.Source("flux.Generate", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Generate(func(_ context.Context, emit func(int) error) error {
				for range 100 {
					k.Call("fn")
					if v := k.Mint(); emit(v) != nil {
						k.Use(v)
						break
					}
				}
				return nil
			})
		}),
		c.Source("flux.FromSeq2", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.FromSeq2(func(yield func(int, error) bool) {
				for n := 0; n < 100 && yield(k.Mint(), nil); n++ {
					k.Call("seq")
				}
			})
		}),
		c.Source("flux.Using", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Using(
				func(context.Context) (int, error) { k.Call("acquire"); return k.Mint(), nil },
				func(int) flux.Flux[int] { k.Call("use"); return k.Input() },
				func(_ context.Context, resource int) error { k.Use(resource); k.Call("release"); return nil },
			)
		}),
		c.Source("flux.Transaction", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Transaction(
				func(context.Context) (int, error) { k.Call("begin"); return k.Mint(), nil },
				func(int) flux.Flux[int] { k.Call("work"); return k.Input() },
				func(_ context.Context, resource int, _ error) error { k.Use(resource); k.Call("finish"); return nil },
			)
		}),
		c.Source("flux.FromSeq", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.FromSeq(func(yield func(int) bool) {
				for n := 0; n < 100 && yield(k.Mint()); n++ {
					k.Call("seq")
				}
			})
		}),
		c.Source("flux.FromChan", c.Recovers|c.Hot, func(k *c.Kit) flux.Flux[int] {
			ch := make(chan int, rowRoom)
			k.Pump(func(v int) bool { ch <- v; return true }, func() { close(ch) }, func(error) { close(ch) })
			k.Finally(func() {
				for len(ch) > 0 {
					k.Use(<-ch)
				}
			})
			return flux.FromChan(ch)
		}),
		c.Source("flux.Create", 0, func(k *c.Kit) flux.Flux[int] {
			return flux.Create(func(_ context.Context, out *flux.Emitter[int]) {
				k.Call("start")
				k.Pump(func(v int) bool { out.Next(v); return true }, out.Complete, out.Fail)
			})
		}),
		c.Source("flux.Concat", 0, func(k *c.Kit) flux.Flux[int] { return flux.Concat(k.Input(), k.Inner(), k.Inner()) }),
		c.Source("flux.Merge", 0, func(k *c.Kit) flux.Flux[int] { return flux.Merge(k.Input(), k.Inner(), k.Inner()) }),
		c.Source("flux.Zip", 0, func(k *c.Kit) flux.Flux[int] { return flux.Zip(k.Input(), k.Input(), combining(k)) }),
		c.Source("flux.Zip uneven", c.Lossy, func(k *c.Kit) flux.Flux[int] { return flux.Zip(k.Input(), k.Inner(), combining(k)) }),
		c.Source("flux.CombineLatest", c.Lossy, func(k *c.Kit) flux.Flux[int] { return flux.CombineLatest(k.Input(), k.Input(), combining(k)) }),
	}
}

func sinkRows() []c.Row {
	return []c.Row{
		c.Source("sink.NewUnicast", c.Hot, func(k *c.Kit) flux.Flux[int] { return pumpedSink(k, sink.NewUnicast[int](rowRoom)) }),
		c.Source("sink.NewMulticast", c.Hot, func(k *c.Kit) flux.Flux[int] {
			s := sink.NewMulticast[int](rowRoom)
			k.Finally(func() { // What is left in the buffer belongs to the next subscriber.
				s.Complete()
				left, _ := s.Flux().Collect(context.Background())
				k.Use(left...)
			})
			return pumpedSink(k, s)
		}),
		// A replayed value is never used up, so these are not followed.
		c.Source("sink.NewReplay", 0, func(k *c.Kit) flux.Flux[int] {
			s := sink.NewReplay[int](rowRoom, rowRoom)
			k.Pump(func(int) bool { _ = s.TryEmit(0); return false }, s.Complete, s.Fail)
			return s.Flux()
		}),
	}
}

func pumpedSink(k *c.Kit, s *sink.Sink[int]) flux.Flux[int] {
	k.Pump(func(v int) bool { return s.TryEmit(v) == nil }, s.Complete, s.Fail)
	return s.Flux()
}
