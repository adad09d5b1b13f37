package object_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// readOnly is a store that answers reads from a function.
type readOnly struct {
	object.Store
	read func(name string) (option.Config, error)
}

func (s readOnly) Read(_ context.Context, _ *object.Cluster, v option.Value) (option.Config, error) {
	return s.read(v.Get("name").Text())
}

func TestABlockIsNotComparedWithEveryOther(t *testing.T) {
	const blocks = 200
	var spelled atomic.Int64
	word := option.String("word").Required().Normalize(func(text string) string { spelled.Add(1); return strings.ToLower(text) })
	var stored []option.Config
	var written []option.Value
	for i := range blocks {
		stored = append(stored, option.Config{"word": fmt.Sprint("w", i)})
		written = append(written, option.Null().With(option.Of(fmt.Sprint("W", i)), "word"))
	}
	r := areatest.Simple(t, contract.Area{Resources: object.Resources(&object.Resource{
		Name: "words", Noun: "Words", Identity: object.Named("name"), Rows: option.Rows{option.String("name").Required(), object.Collection("item", word)},
		Store: readOnly{read: func(string) (option.Config, error) { return option.Config{"item": object.JoinItems(stored)}, nil }},
	})})
	it := r.Resource("words")
	r.Quiet(it.Import("all"))
	r.Quiet(it.Plan(areatest.Value(`{"name": "all"}`).With(option.ListOf(written[1:]...), "item")).Diags)
	if each := spelled.Load() / blocks; each > 30 {
		t.Errorf("a refresh and a plan spelled each of %d blocks %d times", blocks, each)
	}
}

// readNumbers lists the objects 100 to 139 of a store.
func readNumbers(t *testing.T, read func(name string) (option.Config, error)) (contract.Result, error) {
	source := object.LookupAll(&object.Resource{
		Name: "number", Noun: "Number", Identity: object.Named("name"), Rows: option.Rows{option.String("name").Required()}, Store: readOnly{read: read},
		List: func(context.Context, *object.Cluster) (ids []string, _ error) {
			for i := range 40 {
				ids = append(ids, strconv.Itoa(139-i))
			}
			return ids, nil
		},
	}, "numbers", "numbers")
	return source.Fetch(t.Context(), areatest.Simple(t).Server.Run(), option.Null())
}

func TestAllObjectsAreReadAFewAtATimeAndStayInOrder(t *testing.T) {
	const bound = 8
	var mu sync.Mutex
	var running, most int
	full, release := context.WithTimeout(t.Context(), 20*time.Second) // Only a failing test waits for it.
	defer release()
	result, err := readNumbers(t, func(name string) (option.Config, error) {
		mu.Lock()
		running++
		if most = max(most, running); most == bound {
			release()
		}
		mu.Unlock()
		<-full.Done()
		mu.Lock()
		defer mu.Unlock()
		if running--; name == "100" {
			return nil, pve.ErrGone
		}
		return option.Config{}, nil
	})
	found := result.State.Get("numbers").Items()
	if err != nil || len(found) != 39 || most != bound {
		t.Fatalf("%d objects were found, by %d reads at once: %v", len(found), most, err)
	}
	for i, item := range found {
		if item.Get("name").Int() != 101+i {
			t.Fatalf("object %d is %s", i, areatest.Show(item))
		}
	}
}

func TestAFailedReadEndsTheListing(t *testing.T) {
	var reads atomic.Int64
	_, err := readNumbers(t, func(string) (option.Config, error) { reads.Add(1); return nil, pve.ErrForbidden })
	if err == nil || !strings.HasPrefix(err.Error(), "Number 10") || reads.Load() > 8 {
		t.Fatalf("after %d reads: %v", reads.Load(), err)
	}
}
