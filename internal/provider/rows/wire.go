package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"terraform.local/pve/proxmox/internal/option"
)

// Unpack reads a value as the CLI sends it. It gives what Value would, without building the framework's types on the way.
func Unpack(data []byte) (option.Value, error) {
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

// Pack writes a resource's value as the CLI takes it. Fields that the value lacks are null.
func Pack(table option.Rows, v option.Value) []byte {
	var buffer bytes.Buffer
	pack(msgpack.NewEncoder(&buffer), &buffer, option.Object("", table...), v)
	return buffer.Bytes()
}

// packedUnknown is an extension of type 0 with one byte.
const packedUnknown = "\xd4\x00\x00"

//nolint:errcheck // Writing to a buffer cannot fail.
func pack(e *msgpack.Encoder, w io.StringWriter, row *option.Option, v option.Value) {
	switch {
	case v.IsNull():
		e.EncodeNil()
	case v.IsUnknown():
		w.WriteString(packedUnknown)
	case row.Kind == option.KindBool:
		e.EncodeBool(v.Bool())
	case row.Kind == option.KindList || row.Kind == option.KindSet:
		e.EncodeArrayLen(len(v.Items()))
		for _, item := range v.Items() {
			pack(e, w, row.Spec.Elem, item)
		}
	case row.Kind == option.KindMap:
		names := v.Names()
		e.EncodeMapLen(len(names))
		for _, name := range names {
			e.EncodeString(name)
			pack(e, w, row.Spec.Elem, v.Get(name))
		}
	case row.Kind >= option.KindObject:
		e.EncodeMapLen(len(row.Spec.Rows))
		for _, field := range row.Spec.Rows {
			e.EncodeString(field.Name)
			pack(e, w, field, v.Get(field.Name))
		}
	default:
		if number, err := strconv.ParseInt(v.Text(), 10, 64); err == nil && row.Kind != option.KindString {
			e.EncodeInt(number)
			return
		}
		e.EncodeString(v.Text()) // The CLI reads any other number from its digits, exactly.
	}
}

// FromJSON reads a state as the CLI saved it. Attributes that the rows do not have are left out.
func FromJSON(table option.Rows, data []byte) (option.Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return option.Null(), err
	}
	return fromJSON(option.Object("", table...), tree)
}

func fromJSON(row *option.Option, tree any) (v option.Value, err error) {
	switch tree := tree.(type) {
	case nil:
		return option.Null(), nil
	case string:
		if row.Kind == option.KindString {
			return option.Of(tree), nil
		}
	case bool:
		if row.Kind == option.KindBool {
			return option.Of(tree), nil
		}
	case json.Number:
		if row.Kind == option.KindInt || row.Kind == option.KindFloat {
			return option.Of(tree.String()), nil
		}
	case []any:
		if row.Kind == option.KindList || row.Kind == option.KindSet {
			items := make([]option.Value, len(tree))
			for i := 0; i < len(tree) && err == nil; i++ {
				items[i], err = fromJSON(row.Spec.Elem, tree[i])
			}
			return option.ListOf(items...), err
		}
	case map[string]any:
		if row.Kind >= option.KindMap {
			return fieldsFromJSON(row, tree)
		}
	}
	return option.Null(), fmt.Errorf("%q holds a %T", row.Name, tree)
}

func fieldsFromJSON(row *option.Option, tree map[string]any) (v option.Value, err error) {
	fields := make(option.Fields, len(tree))
	for name, member := range tree {
		field := row.Spec.Elem
		if field == nil && member != nil {
			field = option.Rows(row.Spec.Rows).Find(name)
		}
		if field != nil && err == nil {
			fields[name], err = fromJSON(field, member)
		}
	}
	return option.ObjectOf(fields), err
}
