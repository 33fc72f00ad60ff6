// Package gitstore fetches one branch from a server that it does not trust,
// and keeps it in a bare repo that git can read. It runs no git, and reads no
// setting of git's or ssh's.
//
// It guarantees that:
//
//   - A pack is published only after every object in it was hashed, the history
//     of its commits was found complete, and the pack was synced.
//   - Fetch returns a tip only when its directories and its files in scope are there.
//   - No read ends well with bytes that differ from the name asked for.
//   - A fetch ends by its deadline, and its memory does not depend on any size
//     that the server declares.
//   - After a crash or damage the next Fetch repairs the store, and drops no
//     object that can still be read.
//
// Fetch needs the fetch lock, Pin the instance's lock, and Compact both. Neither
// Fetch nor Compact may overlap a read of the same Store. Reads need no lock, and
// may run in several goroutines and beside another process's fetch or repair.
//
// # On disk
//
//	objects/pack/pack-*      all objects; no pack leans on another for a delta's base
//	pack-*.promisor          beside a pack: tells git that files were left out
//	refs/pullgate/tip        the tip at the last fetch
//	refs/pullgate/applied    the applied commit
//	refs/pullgate/keep/SHA   each other commit that a question or a rollback may need
//	pullgate-damaged         exists from when damage is found until it is made good
//	pullgate-receipt         what the last fetch checked, so the next looks only at what differs
//	pullgate-shelf-1         directories that were judged, so the next question skips them
//	.tmp-*                   work in progress; the next fetch removes it
//
// Loose objects and packs that git wrote are read too.
//
// # A fetch
//
// It speaks version 2 of git's protocol, or else version 0, and writes nothing if
// the tip has not moved.
//
//  1. The pack gets a temporary name. Each object is hashed, with a check for
//     SHA-1 collisions. The bases that a thin pack leans on are appended from the
//     store; if one is missing or damaged, the pack is fetched again, not thin.
//     Then the index is synced.
//  2. Every parent of a new commit must be there, and every directory of the tip,
//     so that a server cannot keep one out of a question. If the server took an
//     object for granted, the whole branch is fetched once more.
//  3. The pack is synced and renamed, then its index, each with its directory.
//  4. Files in scope that the tip or a kept commit lacks follow, 10,000 to a pack.
//  5. The tip's ref is replaced, durably. Only then may the state name the commit.
//
// # Repair
//
// Each fetch checks that a pack ends with the checksum that its index names, and
// that the two have the same modification time. Any reader that meets a wrong or
// missing object notes the damage. A repair indexes each pack afresh, moves what
// is sound out of the damaged ones, and fetches the rest. A full disk or a timeout
// is never damage. Damage to an object that nothing reads goes unnoticed.
//
// # Compaction
//
// The store keeps the history of the tip, the tip before it and each kept commit,
// but only their own files in scope; from a server that does not filter, the
// tip's other files too. The rest goes when all packs are merged: after a fetch
// with news, once those beside the largest have grown to a third of its size, to
// 2 MiB, and to 512 bytes for each object. Small packs are also merged when there
// are more than 16. A store of over 1,000,000 objects drops files only at its
// size limit. The new pack is published before the old ones go, and a failed
// merge does not fail the run. A dropped file that is needed again is fetched.
package gitstore
