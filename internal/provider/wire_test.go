package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/option"
)

var table = option.Rows{
	option.String("text"), option.Int("count"), option.Float("rate"), option.Bool("on"), option.Set("tags", option.String("")),
	option.Slots("disks", []option.Family{{Prefix: "scsi", Count: 2}}, option.String("size"), option.Object("limits", option.Float("mbps"))),
	option.Block("block", option.Int("order")),
}

func samples() []option.Value {
	with := func(v option.Value, path ...string) option.Value { return option.Null().With(v, path...) }
	return []option.Value{
		option.Null(), with(option.Of("007"), "text"), with(option.Of(""), "text"), with(option.Of(-3), "count"), with(option.Of(4294967295), "count"),
		with(option.Of(0.1), "rate"), with(option.Of(12.5), "rate"), with(option.Of(2), "rate"), with(option.Of(false), "on"), with(option.Unknown(), "on"),
		with(option.ListOf(), "tags"), with(option.ListOf(option.Of("a"), option.Unknown()), "tags"), with(option.Unknown(), "disks"),
		with(option.ObjectOf(option.Fields{}), "disks"), with(option.Of(1.5), "disks", "scsi1", "limits", "mbps"), with(option.ObjectOf(option.Fields{}), "block"),
	}
}

func TestPackedValuesAreTheProtocolLibrarys(t *testing.T) {
	typ := frameworkType(option.Object("", table...)).TerraformType(t.Context())
	for i, want := range samples() {
		theirs, err := tfprotov6.DynamicValue{MsgPack: packValue(table, want)}.Unmarshal(typ)
		if err != nil || !Value(theirs).Equal(want) {
			t.Errorf("sample %d: the library reads %v (%v)", i, theirs, err)
		}
		packed, err := tfprotov6.NewDynamicValue(typ, Raw(want, typ))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := unpackValue(packed.MsgPack); err != nil || !got.Equal(want) {
			t.Errorf("sample %d: unpacked %v (%v), want %v", i, got, err, want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, v := range samples() {
		f.Add(packValue(table, v))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := unpackValue(data)
		if err != nil {
			return
		}
		if _, err := unpackValue(packValue(table, v)); err != nil {
			t.Errorf("what was packed cannot be unpacked: %v", err)
		}
	})
}
