// Package quorum says whose taps count, and counts them. It makes no system call.
//
// A person is a Telegram user ID; a name only labels one. So nobody counts
// twice, under whatever names.
package quorum

import (
	"slices"
	"strconv"
)

// MaxApprovers bounds the people beside the owner, so that a message can name them all.
const MaxApprovers = 20

// UserID is Telegram's number for a person. In a tap, 0 stands for the owner.
type UserID int64

func (id UserID) String() string { return "user " + strconv.FormatInt(int64(id), 10) }

// Person is somebody whom the listener's config lists.
type Person struct {
	Name string `json:"name"`
	ID   UserID `json:"id"`
}

// OwnerName always means the person of owner_id.
const OwnerName = "owner"

// Team is everybody who is listed, each once, with the owner first.
type Team []Person

// NewTeam gives the owner the name that approvers has for that ID, if any.
func NewTeam(owner UserID, approvers []Person) Team {
	team := Team{{OwnerName, owner}}
	for _, p := range approvers {
		if p.ID == owner {
			team[0] = p
		} else if !team.Has(p.ID) {
			team = append(team, p)
		}
	}
	return team
}

// Find is the person who made a tap.
func (t Team) Find(user UserID) (Person, bool) {
	for i, p := range t {
		if p.ID == user || i == 0 && user == 0 {
			return p, true
		}
	}
	return Person{}, false
}

// Has reports whether the ID is listed.
func (t Team) Has(user UserID) bool {
	return slices.ContainsFunc(t, func(p Person) bool { return p.ID == user })
}

// Named is the person whom a config means by name.
func (t Team) Named(name string) (Person, bool) {
	for i, p := range t {
		if p.Name == name || i == 0 && name == OwnerName {
			return p, true
		}
	}
	return Person{}, false
}

// Names lists the people's names.
func Names(people []Person) (names []string) {
	for _, p := range people {
		names = append(names, p.Name)
	}
	return names
}

// Panel is who may answer the questions of one instance.
type Panel struct {
	// Team is empty if root cannot read the listener's config. The listener
	// alone then says who the owner is, and no quorum above 1 is accepted.
	Team Team `json:"team,omitempty"`
	// Only narrows the team to these names, if there are any.
	Only []string `json:"only,omitempty"`
}

// Voters lists the people who count, each once.
func (p Panel) Voters() []Person {
	return slices.DeleteFunc(slices.Clone(p.Team), func(person Person) bool { return !p.counts(person) })
}

func (p Panel) counts(person Person) bool {
	return len(p.Only) == 0 || slices.ContainsFunc(p.Only, func(name string) bool {
		named, ok := p.Team.Named(name)
		return ok && named == person
	})
}

// Who names the person behind a tap, as far as that is known, and says whether
// the tap counts.
func (p Panel) Who(user UserID) (person Person, counts bool) {
	person, listed := p.Team.Find(user)
	if !listed {
		return Person{ID: user}, len(p.Team) == 0 && len(p.Only) == 0
	}
	return person, p.counts(person)
}

// Narrowed lists the IDs of the voters, or none if the whole team counts.
func (p Panel) Narrowed() (users []UserID) {
	if len(p.Only) == 0 {
		return nil
	}
	for _, person := range p.Voters() {
		users = append(users, person.ID)
	}
	return users
}

// Clone shares nothing with p.
func (p Panel) Clone() Panel { return Panel{slices.Clone(p.Team), slices.Clone(p.Only)} }
