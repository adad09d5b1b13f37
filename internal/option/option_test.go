package option_test

import (
	"encoding/json"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/option"
)

func TestSizesMeanTheSameInEverySpelling(t *testing.T) {
	for want, spellings := range map[option.Size][]string{
		50 * option.GiB:   {"50G", "50g", "50GiB", "50 GB", "50", "51200M", " 50Gi "},
		1536 * option.GiB: {"1.5T", "1536"},
		512 * option.MiB:  {"512M", "0.5", ".5G", "524288K"},
	} {
		for _, text := range spellings {
			if got, err := option.ParseSize(text); got != want || err != nil {
				t.Errorf("%q is %v (%v), want %v", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "0", "-1G", "G", "1e3", "50X", "1,5G", "99999P", "+5G"} {
		if size, err := option.ParseSize(text); err == nil {
			t.Errorf("%q was read as %v", text, size)
		}
	}
	if size, _ := option.ParseStoredSize("1048576"); size != option.MiB {
		t.Errorf("PVE's bare number is bytes, but was read as %v", size)
	}
}

func FuzzSize(f *testing.F) {
	for _, text := range []string{"50G", "1.5T", "0.0000001K", "8P", "7.999999999999999P", "1."} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := option.ParseSize(text)
		if err != nil {
			return
		}
		again, err := option.ParseSize(size.String())
		if stored, _ := option.ParseStoredSize(size.String()); size <= 0 || err != nil || again != size || stored != size {
			t.Errorf("%q is %d, prints as %s, and that is %d (%v)", text, size, size, again, err)
		}
	})
}

func TestEditingASubKeyKeepsTheOthers(t *testing.T) {
	config := option.Config{"scsi0": "local:vm-1-disk-0,future=1,ssd=1,size=8G"}
	ssd, cache := option.Locate(option.Bool("ssd"), nil, "scsi0"), option.Locate(option.String("cache"), nil, "scsi0")
	ssd.Write(config, option.Null())
	cache.Write(config, option.Of("writeback"))
	if want := "local:vm-1-disk-0,future=1,size=8G,cache=writeback"; config["scsi0"] != want {
		t.Errorf("got %q, want %q", config["scsi0"], want)
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	tags := option.Set("tags", option.String("").Fold(strings.ToLower))
	for _, c := range []struct {
		row  *option.Option
		a, b option.Value
		same bool
	}{
		{tags, option.TextsOf("Web", "db"), option.TextsOf("db", "web"), true},
		{tags, option.ListOf(), option.Null(), true},
		{tags, option.TextsOf("web"), option.TextsOf("web", "db"), false},
		{option.Text("notes"), option.Of("a \r\nb\n"), option.Of("a\nb"), true},
		{option.Text("notes"), option.Of("a b"), option.Of("a\nb"), false},
		{option.MAC("mac"), option.Of("bc-24-11-00-00-0a"), option.Of("BC:24:11:00:00:0A"), true},
		{option.Int("cores").Default(option.Of(1)), option.Of(1), option.Null(), true},
		{option.Float("rate"), option.Of("1.50"), option.Of("1.5"), true},
		{option.CIDR("ip", option.IPv6), option.Of("2001:DB8:0::1/64"), option.Of("2001:db8::1/64"), true},
		{option.String("text"), option.Unknown(), option.Unknown(), false},
	} {
		if got := c.row.Same(c.a, c.b); got != c.same {
			t.Errorf("%s: %v and %v are the same: %v", c.row.Name, c.a, c.b, got)
		}
	}
}

func TestValuesSurviveJSON(t *testing.T) {
	want := option.ObjectOf(option.Fields{
		"text": option.Of("true"), "empty": option.ListOf(), "later": option.Unknown(), "block": option.ObjectOf(option.Fields{}), "list": option.TextsOf("a", ""),
	})
	data, err := json.Marshal(want)
	var got option.Value
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || !got.Equal(want) {
		t.Errorf("%s was read as %v (%v)", data, got, err)
	}
}
