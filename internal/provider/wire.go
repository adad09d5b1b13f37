package provider

import (
	"bytes"
	"io"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"terraform.local/pve/proxmox/internal/option"
)

// unpackValue reads a value as the CLI sends it. It gives what Value would, without building the framework's types on the way.
func unpackValue(data []byte) (option.Value, error) {
	return unpack(msgpack.NewDecoder(bytes.NewReader(data)))
}

func unpack(d *msgpack.Decoder) (option.Value, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return option.Null(), err
	case code == msgpcode.Nil:
		return option.Null(), d.Skip()
	case msgpcode.IsExt(code):
		return option.Unknown(), d.Skip()
	case code == msgpcode.True || code == msgpcode.False:
		return option.Of(code == msgpcode.True), d.Skip()
	case msgpcode.IsString(code): // Also a number that a float cannot hold exactly.
		text, err := d.DecodeString()
		return option.Of(text), err
	case code == msgpcode.Float || code == msgpcode.Double:
		number, err := d.DecodeFloat64()
		return option.Of(number), err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return unpackList(d)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return unpackFields(d)
	}
	number, err := d.DecodeInt64()
	return option.Of(number), err
}

func unpackList(d *msgpack.Decoder) (option.Value, error) {
	length, err := d.DecodeArrayLen()
	var items []option.Value
	for i := 0; i < length && err == nil; i++ {
		var item option.Value
		item, err = unpack(d)
		items = append(items, item)
	}
	return option.ListOf(items...), err
}

func unpackFields(d *msgpack.Decoder) (option.Value, error) {
	length, err := d.DecodeMapLen()
	fields := make(option.Fields, min(max(length, 0), 128))
	for i := 0; i < length && err == nil; i++ {
		var name string
		if name, err = d.DecodeString(); err == nil {
			fields[name], err = unpack(d)
		}
	}
	return option.ObjectOf(fields), err
}

// packValue writes a resource's value as the CLI takes it. Fields that the value lacks are null.
func packValue(table option.Rows, v option.Value) []byte {
	var buffer bytes.Buffer
	pack(msgpack.NewEncoder(&buffer), &buffer, option.Object("", table...), v)
	return buffer.Bytes()
}

// packedUnknown is an extension of type 0 with one byte.
const packedUnknown = "\xd4\x00\x00"

//nolint:errcheck // Writing to a buffer cannot fail.
func pack(e *msgpack.Encoder, w io.StringWriter, row *option.Option, v option.Value) {
	switch {
	case v.IsNull() && !row.IsRepeated(): // The CLI takes no blocks as an empty list only.
		e.EncodeNil()
	case v.IsUnknown():
		w.WriteString(packedUnknown)
	case row.Type == option.TypeBool:
		e.EncodeBool(v.Bool())
	case row.Type == option.TypeList || row.Type == option.TypeSet:
		e.EncodeArrayLen(len(v.Items()))
		for _, item := range v.Items() {
			pack(e, w, row.Spec.Elem, item)
		}
	case row.Type == option.TypeMap:
		names := v.Names()
		e.EncodeMapLen(len(names))
		for _, name := range names {
			e.EncodeString(name)
			pack(e, w, row.Spec.Elem, v.Get(name))
		}
	case row.Type >= option.TypeObject:
		e.EncodeMapLen(len(row.Spec.Rows))
		for _, field := range row.Spec.Rows {
			e.EncodeString(field.Name)
			pack(e, w, field, v.Get(field.Name))
		}
	default:
		if number, err := strconv.ParseInt(v.Text(), 10, 64); err == nil && row.Type != option.TypeString {
			e.EncodeInt(number)
			return
		}
		e.EncodeString(v.Text()) // The CLI reads any other number from its digits, exactly.
	}
}
