package rows_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/rows"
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
	typ := rows.Schema("", table, rows.Plain).Type().TerraformType(t.Context())
	for i, want := range samples() {
		theirs, err := tfprotov6.DynamicValue{MsgPack: rows.Pack(table, want)}.Unmarshal(typ)
		if err != nil || !rows.Value(theirs).Equal(want) {
			t.Errorf("sample %d: the library reads %v (%v)", i, theirs, err)
		}
		packed, err := tfprotov6.NewDynamicValue(typ, rows.Raw(want, typ))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rows.Unpack(packed.MsgPack); err != nil || !got.Equal(want) {
			t.Errorf("sample %d: unpacked %v (%v), want %v", i, got, err, want)
		}
	}
}

func TestSavedStateIsReadByItsRows(t *testing.T) {
	got, err := rows.FromJSON(table, []byte(`{"text":"1","rate":0.1,"on":true,"gone":[1],"disks":{"scsi0":{"size":"8G","limits":null}},"block":null}`))
	want := option.ObjectOf(option.Fields{"text": option.Of("1"), "rate": option.Of(0.1), "on": option.Of(true)}).With(option.Of("8G"), "disks", "scsi0", "size")
	if err != nil || !got.Equal(want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	if _, err := rows.FromJSON(table, []byte(`{"on":"yes"}`)); err == nil {
		t.Error("a string was taken for a boolean")
	}
}

func FuzzUnpack(f *testing.F) {
	for _, v := range samples() {
		f.Add(rows.Pack(table, v))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := rows.Unpack(data)
		if err != nil {
			return
		}
		if _, err := rows.Unpack(rows.Pack(table, v)); err != nil {
			t.Errorf("what was packed cannot be unpacked: %v", err)
		}
	})
}
