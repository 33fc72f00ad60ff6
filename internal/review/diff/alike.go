package diff

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"unicode"
)

// Originals finds the texts of which another is a copy, edited or not. Two texts
// are alike if the words that they share make up half of each, by length. Words
// rather than lines, so that a text stays alike when it is indented or saved
// anew, or is one long line.
type Originals struct {
	words  []word
	sizes  []int // of each text's words
	sorted bool
}

type word struct {
	hash       uint64
	size, text int32
}

// maxWords bounds the memory of an Originals, at 16 bytes each.
const maxWords = 1_000_000

// Add takes in a text, and reports false if there is no room for it. The texts
// are numbered from 0, whether they had room or not.
func (o *Originals) Add(text []byte) bool {
	words, size := wordsOf(text, len(o.sizes))
	o.sizes = append(o.sizes, size)
	if len(o.words)+len(words) > maxWords {
		return false
	}
	o.words, o.sorted = append(o.words, words...), false
	return true
}

// Likeness names a text by its number, with how much of it is shared.
type Likeness struct{ Text, Permille int }

// Of lists the texts that are like this one. It reports false if the budget ran out.
func (o *Originals) Of(text []byte, budget *Budget) (alike []Likeness, ok bool) {
	if len(o.words) == 0 {
		return nil, true
	}
	if !o.sorted {
		slices.SortFunc(o.words, byHash)
		o.sorted = true
	}
	words, size := wordsOf(text, 0)
	shared := make([]int, len(o.sizes))
	*budget -= Budget(len(shared))
	for _, w := range words {
		if *budget <= 0 {
			return nil, false
		}
		at, _ := slices.BinarySearchFunc(o.words, w, byHash)
		for ; at < len(o.words) && o.words[at].hash == w.hash; at++ {
			shared[o.words[at].text] += int(w.size)
			*budget--
		}
	}
	for i, n := range shared {
		if permille := int(1000 * int64(n) / int64(max(size, o.sizes[i], 1))); permille >= 500 {
			alike = append(alike, Likeness{i, permille})
		}
	}
	return alike, true
}

var seed = maphash.MakeSeed()

func byHash(a, b word) int { return cmp.Compare(a.hash, b.hash) }

// wordsOf returns each word once, and their length together.
func wordsOf(text []byte, number int) (words []word, size int) {
	for w := range bytes.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '\ufeff' }) {
		words = append(words, word{maphash.Bytes(seed, w), int32(len(w)), int32(number)})
	}
	slices.SortFunc(words, byHash)
	words = slices.Compact(words)
	for _, w := range words {
		size += int(w.size)
	}
	return words, size
}
