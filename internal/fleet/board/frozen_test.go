package board_test

import (
	"os"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/review/signature"
)

// Hosts of one fleet are upgraded one by one, so these files are never changed.
func TestASignedOrderAndReportOfVersion1StillOpen(t *testing.T) {
	files := fleet.Files{}
	for _, name := range []string{"order.json", "order.json.sig", "receipt.sig", "report.json", "report.json.sig", "lead", "members"} {
		data, err := os.ReadFile("testdata/v1/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = data
	}
	lead, leadErr := signature.ParseSigners(files["lead"])
	members, err := board.ParseMembers(files["members"])
	if leadErr != nil || err != nil {
		t.Fatal(leadErr, err)
	}
	keys, post := board.NewKeys(remote.Secret{}, lead, members), fleet.Post{Files: files}

	order, receipt, err := fleet.OpenOrder(post, "prod", keys.VerifyLead)
	target := order.For("web1")
	if err != nil || order.Serial != 7 || target.Commit.String() != "4e19a4ad221b0c5d3e8f7a6b9c0d1e2f3a4b5c6d" || target.Soak != 600 {
		t.Errorf("the order reads as %+v: %v", order, err)
	}
	report, err := fleet.OpenReport(post, "prod", "web1", keys)
	if err != nil || report.State != fleet.Soaked || report.Move != target.Move || report.Seen != receipt {
		t.Errorf("the report reads as %+v: %v", report, err)
	}
}
