package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
)

// The formats that this pullgate writes. A report only ever gains keys, so that the
// lead of an earlier release can read it. Version 2 of an order binds what was shown.
const (
	OrderVersion  = 2
	ReportVersion = 1
)

// Header starts an order and a report.
type Header struct {
	Version int  `json:"version"`
	Fleet   Name `json:"fleet"`
}

// Verifier is one of the checks of [Keys].
type Verifier func(ns Namespace, data, signature []byte) error

// seal gives a file and its signature. The same value gives the same file.
func seal[T Order | Report](v T, file string, ns Namespace, keys Keys) (Files, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	data = append(data, '\n')
	signature, err := keys.Sign(ns, data)
	return Files{file: data, file + SigSuffix: signature}, err
}

// unseal gives a file once its signature, version and fleet are good. Its error
// follows "the order" or "the report".
func unseal(post Post, file string, ns Namespace, verify Verifier, name Name, newest int) ([]byte, error) {
	data, signature := post.Files[file], post.Files[file+SigSuffix]
	switch {
	case post.Flaw != "":
		return nil, errors.New(post.Flaw)
	case len(data) == 0:
		return nil, fmt.Errorf("has no file %s", file)
	case len(signature) == 0:
		return nil, errors.New("is not signed")
	}
	if err := verify(ns, data, signature); err != nil {
		return nil, err
	}
	var h Header
	switch err := json.Unmarshal(data, &h); {
	case h.Version > newest:
		return nil, fmt.Errorf("is from a newer pullgate (version %d; this one reads up to %d)", h.Version, newest)
	case err != nil || h.Version < 1:
		return nil, errMalformed
	case h.Fleet != name:
		return nil, fmt.Errorf("is meant for another fleet, %.40q", h.Fleet)
	}
	return data, nil
}

var errMalformed = errors.New("is malformed")

func (fs Files) size() (bytes int) {
	for _, data := range fs {
		bytes += len(data)
	}
	return bytes
}

// Outgoing is a branch to publish, once the state that made it is saved.
type Outgoing struct {
	Ref   Ref
	Files Files
}
