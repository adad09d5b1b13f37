package provider

import (
	"fmt"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/option"
)

// numberPrecision is the precision of Terraform's own numbers, so that one survives the way there and back.
const numberPrecision = 512

// Value converts a configuration, plan or state.
func Value(raw tftypes.Value) option.Value {
	switch {
	case raw.IsNull():
		return option.Null()
	case !raw.IsKnown():
		return option.Unknown()
	}
	switch raw.Type().(type) {
	case tftypes.Object, tftypes.Map:
		members := as[map[string]tftypes.Value](raw)
		fields := make(option.Fields, len(members))
		for name, member := range members {
			fields[name] = Value(member)
		}
		return option.ObjectOf(fields)
	case tftypes.List, tftypes.Set, tftypes.Tuple:
		elements := as[[]tftypes.Value](raw)
		items := make([]option.Value, len(elements))
		for i, element := range elements {
			items[i] = Value(element)
		}
		return option.ListOf(items...)
	}
	switch {
	case raw.Type().Is(tftypes.Bool):
		return option.Of(as[bool](raw))
	case raw.Type().Is(tftypes.Number):
		number := as[big.Float](raw)
		if number.IsInt() {
			return option.Of(number.Text('f', 0))
		}
		return option.Of(number.Text('f', -1))
	}
	return option.Of(as[string](raw))
}

// as unpacks a value whose type the caller has just examined.
func as[T any](raw tftypes.Value) T {
	var content T
	if err := raw.As(&content); err != nil {
		panic(fmt.Sprintf("reading a %s as %T: %v", raw.Type(), content, err))
	}
	return content
}

// Raw converts a value to the Terraform type. Fields that the value lacks are null.
func Raw(v option.Value, typ tftypes.Type) tftypes.Value {
	switch {
	case v.IsNull():
		return tftypes.NewValue(typ, nil)
	case v.IsUnknown():
		return tftypes.NewValue(typ, tftypes.UnknownValue)
	}
	switch typ := typ.(type) {
	case tftypes.Object:
		members := make(map[string]tftypes.Value, len(typ.AttributeTypes))
		for name, member := range typ.AttributeTypes {
			members[name] = Raw(v.Get(name), member)
		}
		return tftypes.NewValue(typ, members)
	case tftypes.Map:
		members := map[string]tftypes.Value{}
		for _, name := range v.Names() {
			members[name] = Raw(v.Get(name), typ.ElementType)
		}
		return tftypes.NewValue(typ, members)
	case tftypes.List:
		return tftypes.NewValue(typ, elements(v, typ.ElementType))
	case tftypes.Set:
		return tftypes.NewValue(typ, elements(v, typ.ElementType))
	}
	switch {
	case typ.Is(tftypes.Bool):
		return tftypes.NewValue(typ, v.Bool())
	case typ.Is(tftypes.Number):
		number, _, err := big.ParseFloat(v.Text(), 10, numberPrecision, big.ToNearestEven)
		if err != nil {
			return tftypes.NewValue(typ, nil)
		}
		return tftypes.NewValue(typ, number)
	}
	return tftypes.NewValue(typ, v.Text())
}

func elements(v option.Value, typ tftypes.Type) []tftypes.Value {
	converted := make([]tftypes.Value, len(v.Items()))
	for i, item := range v.Items() {
		converted[i] = Raw(item, typ)
	}
	return converted
}
