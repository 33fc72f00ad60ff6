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
	full := News{Move{repo.SHA{1}, 2, true}, Waiting, "detail", time.Unix(3, 0).UTC(), repo.SHA{4}, []repo.SHA{{5}},
		pattern.List{"a/**"}, true, true, 6, No{verdict.Skipped, repo.SHA{4}, []uint64{5}}, "fault", true, 7, []string{"/etc/motd"}}
	seats := Seats{"full": {News: full, Counter: 1}, "same": {News: full, Counter: 2}}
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
