package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// peaks is the most resident memory, in MB, of the CLI and of any one provider process. It is known only on Linux.
type peaks struct{ cli, provider float64 }

// watchMemory follows a CLI and its children until stop is called.
func watchMemory(cli int) (stop func() peaks) {
	result := make(chan peaks)
	go func() {
		var most peaks
		tick := time.NewTicker(50 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case result <- most:
				return
			case <-tick.C:
			}
			most.cli = max(most.cli, highWater(cli))
			for _, child := range children(cli) {
				most.provider = max(most.provider, highWater(child))
			}
		}
	}()
	return func() peaks { return <-result }
}

func children(pid int) (found []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				found = append(found, child)
			}
		}
	}
	return found
}

func highWater(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	_, _ = fmt.Sscan(rest, &kiB) // A process that has ended counts as zero.
	return kiB * 1024 / 1e6
}

// childrenCPU is the CPU time of the children that a process has waited for. It is known only on Linux.
func childrenCPU(pid int) time.Duration {
	const tick, cutime = 10 * time.Millisecond, 13 // The field's index after the program's name. cstime follows it.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < cutime+2 {
		return 0
	}
	user, _ := strconv.Atoi(fields[cutime])
	system, _ := strconv.Atoi(fields[cutime+1])
	return time.Duration(user+system) * tick
}
