//go:build linux

package faults

import "time"

func toKafka(l *lane) *proxy    { return l.toKafka }
func toDatabase(l *lane) *proxy { return l.toDatabase }

func cutOff(route func(*lane) *proxy) func(*lane, string) bool {
	return func(l *lane, step string) bool {
		defer l.hold(step).Release()
		links := route(l).open()
		cut(links)
		return len(links) > 0
	}
}

// stallFor holds up requests or replies, a few exchanges after the step. In the end they are either
// delivered late, or lost with their connections.
func stallFor(route func(*lane) *proxy, length time.Duration) func(*lane, string) bool {
	return func(l *lane, step string) bool {
		held := l.hold(step)
		s := route(l).stall(l.random.IntN(2) == 0, l.random.IntN(3))
		defer close(s.over)
		held.Release()
		sleep(l.ctx, length)
		if l.random.IntN(2) == 0 {
			cut(s.links)
		}
		return s.bit.Load()
	}
}
