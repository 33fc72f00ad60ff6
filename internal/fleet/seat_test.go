package fleet

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

func TestSeatsThatDifferInAnyOneFieldAreStoredApart(t *testing.T) {
	full := News{Move{repo.SHA{1}, 2, true}, Waiting, "detail", time.Unix(3, 0).UTC(), true, UnseenEdits, true, Overwrote{Names: "motd"},
		true, Profile{Files: "ab"}, repo.SHA{4}, []repo.SHA{{5}}, pattern.List{"a/**"}, true, true, 6,
		No{8, verdict.Skipped, repo.SHA{4}, []uint64{5}}, "fault", true, 7, []string{"/etc/motd"}}
	seats := Seats{"full": {News: full, Counter: 1}, "same": {News: full, Counter: 2}}
	seats["given"], seats["cover"] = &Seat{News: full, Given: full.Move}, &Seat{News: full, Cover: Cover{Quiet: true}}
	seats["asked"] = &Seat{News: full, Asked: []Asked{{From: 1}}}
	for field := range reflect.TypeFor[News]().Fields() {
		other := full
		reflect.ValueOf(&other).Elem().FieldByIndex(field.Index).SetZero()
		seats[Host(field.Name)] = &Seat{News: other}
	}
	data, err := json.Marshal(seats)
	if err != nil {
		t.Fatal(err)
	}
	var got Seats
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, seats) {
		t.Errorf("%s came back otherwise: %v", data, err)
	}
}
