package flux

// Pipe applies f to a. With Pipe2 to Pipe9 it lays a pipeline out in the order
// that values flow, and the compiler checks that each step fits the next.
func Pipe[A, B any](a A, f func(A) B) B { return f(a) }

// Pipe2 applies two steps to a, in order.
func Pipe2[A, B, C any](a A, f1 func(A) B, f2 func(B) C) C {
	return f2(f1(a))
}

// Pipe3 applies three steps to a, in order.
func Pipe3[A, B, C, D any](a A, f1 func(A) B, f2 func(B) C, f3 func(C) D) D {
	return f3(f2(f1(a)))
}

// Pipe4 applies four steps to a, in order.
func Pipe4[A, B, C, D, E any](a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E) E {
	return f4(f3(f2(f1(a))))
}

// Pipe5 applies five steps to a, in order.
func Pipe5[A, B, C, D, E, F any](
	a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E, f5 func(E) F,
) F {
	return f5(f4(f3(f2(f1(a)))))
}

// Pipe6 applies six steps to a, in order.
func Pipe6[A, B, C, D, E, F, G any](
	a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E, f5 func(E) F,
	f6 func(F) G,
) G {
	return f6(f5(f4(f3(f2(f1(a))))))
}

// Pipe7 applies seven steps to a, in order.
func Pipe7[A, B, C, D, E, F, G, H any](
	a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E, f5 func(E) F,
	f6 func(F) G, f7 func(G) H,
) H {
	return f7(f6(f5(f4(f3(f2(f1(a)))))))
}

// Pipe8 applies eight steps to a, in order.
func Pipe8[A, B, C, D, E, F, G, H, I any](
	a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E, f5 func(E) F,
	f6 func(F) G, f7 func(G) H, f8 func(H) I,
) I {
	return f8(f7(f6(f5(f4(f3(f2(f1(a))))))))
}

// Pipe9 applies nine steps to a, in order.
func Pipe9[A, B, C, D, E, F, G, H, I, J any](
	a A, f1 func(A) B, f2 func(B) C, f3 func(C) D, f4 func(D) E, f5 func(E) F,
	f6 func(F) G, f7 func(G) H, f8 func(H) I, f9 func(I) J,
) J {
	return f9(f8(f7(f6(f5(f4(f3(f2(f1(a)))))))))
}
