package gitstore

// The fixed limits. docs/store.md lists them.
const (
	maxObjects    = 1_000_000      // in one fetch
	maxParents    = 2 * maxObjects // of all commits in one fetch
	maxInflated   = 32 << 30       // bytes of all objects in one fetch
	maxDeltaDepth = 4095           // the most that git writes
	maxDeltaSize  = 512 << 20      // of a delta's base or result; git keeps larger files whole
	maxScratch    = 2 << 30        // bytes of delta bases on disk, for each worker
	maxInMemory   = 8 << 20        // of a commit or a tree; a larger blob is never held whole
	maxNewTrees   = 32 << 20       // of all tree objects that are new in the tip
)
