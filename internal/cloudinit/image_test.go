package cloudinit

import (
	"bytes"
	"testing"
)

func TestTheChecksumOfASecretImageCannotBeGuessed(t *testing.T) {
	end := func() []byte {
		image, err := Seed{InstanceID: "iid", UserData: "secret", UserDataVersion: "1"}.Image()
		if err != nil || len(image)%imageUnit != 0 {
			t.Fatalf("the image has %d bytes: %v", len(image), err)
		}
		image = bytes.TrimRight(image, "\x00")
		return image[len(image)-16:]
	}
	if first := end(); bytes.Equal(first, end()) {
		t.Errorf("two images end in the same %q", first)
	}
}
