// Package rxbridge converts between a Flux and an Observable of
// github.com/reactivex/rxgo/v2, so that a program can move from one to the other a
// stage at a time.
//
// Both directions keep backpressure, and turn RxGo's error items into the ending
// of a Flux and back. RxGo lets a cancelled context pass for completion; the
// bridge reports the end of the pipeline's as an error. No goroutine of the bridge
// outlives a cancel, except under [Drain] and in the case that [ToObservable] describes.
//
// RxGo runs on channels and goroutines, which are outside virtual time. Test a
// bridged pipeline inside testing/synctest.
package rxbridge
