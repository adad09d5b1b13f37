package pve

import "testing"

func TestEditingAPropertyStringKeepsWhatItDoesNotKnow(t *testing.T) {
	props := ParseProps("local-lvm:vm-100-disk-0,future=a=b,size=8G")
	got := props.With("on", "discard").With("9G", "size").With("data:x", "", "file").String()
	if want := "data:x,future=a=b,size=9G,discard=on"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := props.Without("future").String(); got != "local-lvm:vm-100-disk-0,size=8G" {
		t.Errorf("the edits changed the original: %q", got)
	}
}

func TestTheMainItemIsFoundWithOrWithoutItsName(t *testing.T) {
	for _, text := range []string{"1,type=isa", "type=isa,enabled=1"} {
		if got := ParseProps(text).Get("", "enabled"); got != "1" {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func FuzzPropsSurvivePrinting(f *testing.F) {
	for _, seed := range []string{"", " ", "a,b=c", "=,=x", "a==,,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		props := ParseProps(text)
		if again := ParseProps(props.String()); !again.Equal(props) {
			t.Errorf("%q parsed as %q, then as %q", text, props, again)
		}
	})
}
