package host

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

func (r *reader) Memory() (Memory, error) {
	fs, err := procfs.NewFS(r.path("proc"))
	if err != nil {
		return Memory{}, err
	}
	info, err := fs.Meminfo()
	if err != nil {
		return Memory{}, err
	}
	if info.MemTotalBytes == nil || info.MemAvailableBytes == nil {
		return Memory{}, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
	}
	m := Memory{TotalBytes: *info.MemTotalBytes, AvailableBytes: *info.MemAvailableBytes}
	for line := range strings.Lines(attribute(r.root, "proc/self/cgroup")) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case parts[1] == "":
			m.confine(r.path("sys/fs/cgroup"), parts[2], "memory.max", "memory.current", "inactive_file")
		case slices.Contains(strings.Split(parts[1], ","), "memory"):
			m.confine(r.path("sys/fs/cgroup/memory"), parts[2], "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
		}
	}
	return m, nil
}

// confine applies the limits of a cgroup and all above it: Slurm sets them on
// the job, and a container may see its own group as the mount's root.
func (m *Memory) confine(mount, group, limitFile, usageFile, cacheKey string) {
	const unlimited = 1 << 62 // cgroup v1 writes nearly 2^63
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		dir := filepath.Join(mount, group)
		if limit := counter(attribute(dir, limitFile)); limit != nil && *limit < unlimited {
			if m.CgroupLimitBytes == nil || *limit < *m.CgroupLimitBytes {
				m.CgroupLimitBytes = limit
			}
			var used uint64
			if n := counter(attribute(dir, usageFile)); n != nil {
				used = *n
			}
			if cache := counter(lookup(attribute(dir, "memory.stat"), cacheKey, " ")); cache != nil {
				used -= min(*cache, used)
			}
			m.AvailableBytes = min(m.AvailableBytes, *limit-min(used, *limit))
		}
		if group == "/" {
			return
		}
	}
}
