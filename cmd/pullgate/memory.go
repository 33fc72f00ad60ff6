package main

import (
	"runtime"
	"runtime/debug"
	gauges "runtime/metrics"
)

// limitMemory has the collector run early on a small host, rather than let the
// heap double. The limit is soft, and is set anew after each collection: one that
// a large repo had outgrown would keep the collector running without a pause.
func limitMemory(struct{}) {
	const least = 44 << 20
	live := []gauges.Sample{{Name: "/gc/heap/live:bytes"}}
	gauges.Read(live)
	debug.SetMemoryLimit(max(least, int64(live[0].Value.Uint64())*4/3))
	runtime.AddCleanup(new(*int), limitMemory, struct{}{})
}
