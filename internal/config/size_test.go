package config

import "testing"

func TestSizesTakeUnits(t *testing.T) {
	inBytes := accept(t, minimal+"limits.max_tree_bytes = 536870912", nil).Rules
	if got := accept(t, minimal+"limits.max_tree_bytes = '512MiB'", nil).Rules; got.MaxTreeBytes != 512<<20 || got.Digest != inBytes.Digest {
		t.Errorf("512MiB is %d bytes, with the digest %s for %s", got.MaxTreeBytes, got.Digest, inBytes.Digest)
	}
	for text, want := range map[string]int64{"1GB": 1e9, "1 gib": 1 << 30, "1.5GiB": 3 << 29, "4.35kB": 4350, "7B": 7, "1TiB": 1 << 40} {
		if got := accept(t, minimal+"limits.max_fetch_bytes = '"+text+"'", nil).MaxFetchBytes; got != want {
			t.Errorf("%s is %d bytes, want %d", text, got, want)
		}
	}
	for text, cause := range map[string]string{"512M": `"512MiB"`, "512": "not a size", "1,5GB": "not a size", "1.000MB": "not a size", "-1GB": "not a size",
		"GB": "not a size", "0MB": "out of range", "2TiB": "out of range", "9999999999999TiB": "out of range"} {
		_, err := parse(minimal+"limits.max_fetch_bytes = '"+text+"'", nil)
		refusal(t, err, "limits.max_fetch_bytes", cause)
	}
	_, err := parse(minimal+"limits.max_tree_bytes = '1GiB'", policyOf(t, "instance.bounds.limits.max_tree_bytes = '1GB'"))
	refusal(t, err, "limits.max_tree_bytes", "at most 1000000000")
}
