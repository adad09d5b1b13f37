package cloudinit

import (
	"errors"
	"strings"
	"testing"
)

func TestBrokenCloudConfigIsRefusedWithItsLine(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		line int
		says string
	}{
		"indentation":   {"#cloud-config\nusers:\n  - name: a\n    shell: sh\n   sudo: x\nruncmd: []\n", 5, "not valid YAML"},
		"tab":           {"#cloud-config\na: 1\nb:\n\t- x\nc: 1\n", 4, "tabs"},
		"open quote":    {"#cloud-config\na: 1\nb: \"hunter2\nc: 1\nd: 2\n", 3, "not valid YAML"},
		"open list":     {"#cloud-config\na: 1\npackages: [a, b\nc: 1\nd: 2\n", 3, "not valid YAML"},
		"colon":         {"#cloud-config\r\na: 1\r\nb: c: d\r\n", 3, "not valid YAML"},
		"last line":     {"#cloud-config\na: 1\n- b", 3, "not valid YAML"},
		"leading gap":   {"\n  #Cloud-Config\na: b: c\n", 3, "not valid YAML"},
		"alias":         {"#cloud-config\npassword: *hunter2\na: 1\n", 2, "anchor"},
		"tag":           {"#cloud-config\npassword: !hunter2\n", 2, "quotes"},
		"repeated key":  {"#cloud-config\nruncmd: [a]\nb: 1\nruncmd: [c]\n", 4, "line 2"},
		"list":          {"#cloud-config\n- a\n", 2, "mapping"},
		"two docs":      {"#cloud-config\na: 1\n---\nb: 2\n", 3, "second"},
		"marker first":  {"---\r\n#cloud-config\r\na: 1\r\n", 2, "first line"},
		"note first":    {"# web\n\n#cloud-config\na: 1\n", 3, "first line"},
		"fence":         {"```yaml\n#cloud-config\na: 1\n```\n", 2, "first line"},
		"gap in header": {"# cloud-config\na: 1\n", 1, "first line"},
		"BOM":           {"\ufeff#cloud-config\na: 1\n", 1, "byte order mark"},
	} {
		err := CheckUserData(c.data)
		fault, ok := errors.AsType[*LineError](err)
		if !ok || fault.Line != c.line || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want line %d and %q", name, err, c.line, c.says)
		}
	}
}

func TestOtherUserDataIsAccepted(t *testing.T) {
	for _, data := range []string{
		"", "#cloud-config", "#cloud-config\n---\n", "#cloud-config\n---\na: 1\n...\n", "#cloud-config\r\na:\r\n  - b\r\n",
		"#cloud-config\na: &x {b: 1}\nc: {<<: *x, b: 2}\nd: !!binary aGk=\n",
		"#!/bin/sh\n#cloud-config\na: b: c", "## template: jinja\n#cloud-config\n{% if x %}", "#cloud-config-archive\n- a\n",
		"Content-Type: multipart/mixed; boundary=x\n\n: :", "version: v1alpha1\n---\nkind: X\n",
	} {
		if err := CheckUserData(data); err != nil {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func TestOverriddenSettingsAreNamed(t *testing.T) {
	s := fullSeed()
	if got := s.Overridden(); got != nil {
		t.Errorf("nothing is overridden, got %q", got)
	}
	for users, overridden := range map[string]int{"[{name: a}]": 1, "[default, {name: a}]": 0} {
		if got := (Seed{Password: "x", UserData: "#cloud-config\nusers: " + users}).Overridden(); len(got) != overridden {
			t.Errorf("users: %s gave %q", users, got)
		}
	}
	s.UserData, s.VendorData, s.NetworkData = "#cloud-config\nuser: x\nvendor_data: {enabled: false}", "#cloud-config\npassword: y", "version: 2"
	got := strings.Join(s.Overridden(), "\n")
	for _, want := range []string{"user in user_data", "vendor_data.enabled", "password in vendor_data", "by network_data"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}
