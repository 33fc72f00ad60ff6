package board

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/review/signature"
)

// Keys is a fleet.Keys.
type Keys struct {
	Lead    signature.Signers
	Members Members
	own     func() (ssh.Signer, error)
}

// NewKeys reads the signing key at its first use: only the unit that talks to
// the board has it, and an idle poll needs none.
func NewKeys(signingKey remote.Secret, lead signature.Signers, members Members) Keys {
	return Keys{lead, members, sync.OnceValues(func() (ssh.Signer, error) { return ReadSigningKey(signingKey) })}
}

// ReadSigningKey takes only ed25519, whose signature of the same data is always
// the same: what is published again after a crash is then the same commit.
func ReadSigningKey(from remote.Secret) (ssh.Signer, error) {
	const place = "fleet.signing_key"
	if from.Path == "" {
		return nil, problem.New(place, "is not set, and this process has no systemd credential signing-key", "name the key's file")
	}
	key, err := from.PrivateKey(place)
	if err == nil && key.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return nil, problem.New(place, from.Path+" is not an ed25519 key", "make one: ssh-keygen -t ed25519 -N '' -f "+from.Path)
	}
	return key, err
}

func (k Keys) Sign(ns fleet.Namespace, data []byte) ([]byte, error) {
	key, err := k.own()
	if err != nil {
		return nil, err
	}
	return signature.Sign(key, signature.Namespace(ns), data)
}

func (k Keys) VerifyOwn(ns fleet.Namespace, data, armored []byte) error {
	key, err := k.own()
	if err != nil {
		return fmt.Errorf("cannot be checked: %w", err)
	}
	return verify(signature.Only(key.PublicKey()), ns, data, armored)
}

func (k Keys) VerifyLead(ns fleet.Namespace, data, armored []byte) error {
	return verify(k.Lead, ns, data, armored)
}

func (k Keys) VerifyMember(host fleet.Host, ns fleet.Namespace, data, armored []byte) error {
	return verify(k.Members[host], ns, data, armored)
}

func verify(by signature.Signers, ns fleet.Namespace, data, armored []byte) error {
	if len(armored) == 0 {
		return errors.New("is not signed")
	}
	return by.VerifyFile(signature.Namespace(ns), data, armored, time.Now())
}

// Members are the keys of each member. One may have several, while it rotates.
type Members map[fleet.Host]signature.Signers

// ParseMembers reads an allowed_signers file in which each line names one host,
// and no two hosts share a key: either would let one speak for another.
func ParseMembers(data []byte) (Members, error) {
	signers, err := signature.ParseSigners(data)
	if errors.Is(err, signature.ErrNoKey) { // a lead is set up before its members
		return Members{}, nil
	} else if err != nil {
		return nil, err
	}
	members, holders := Members{}, map[string]fleet.Host{}
	for _, line := range signers {
		host, err := fleet.ParseHost(line.Names())
		if err != nil {
			return nil, problem.New(line.Place(), err.Error(), "give each member a line of its own, which starts with the host of its config")
		}
		key := string(line.Key().Marshal())
		if other, taken := holders[key]; taken && other != host {
			return nil, problem.New(line.Place(), fmt.Sprintf("gives %s the key of %s", host, other), "make each member a signing key of its own")
		}
		holders[key], members[host] = host, append(members[host], line)
	}
	if len(members) > fleet.MaxMembers {
		return nil, problem.New("the file", fmt.Sprintf("lists more than %d members", fleet.MaxMembers), "split the fleet in two")
	}
	return members, nil
}

// Hosts are sorted.
func (m Members) Hosts() []fleet.Host { return slices.Sorted(maps.Keys(m)) }

func keyID(key ssh.PublicKey) fleet.Sum { return fleet.SumOf(digest.Of(key.Marshal())) }

func (k Keys) OwnID() (fleet.Sum, error) {
	key, err := k.own()
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}
	return keyID(key.PublicKey()), nil
}

func (k Keys) MemberIDs(host fleet.Host) (ids []fleet.Sum) {
	for _, line := range k.Members[host] {
		ids = append(ids, keyID(line.Key()))
	}
	return ids
}
