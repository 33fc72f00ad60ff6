package testhost

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// refuseUserNamespaces has the kernel answer this thread and its children as it
// does under user.max_user_namespaces=0. That setting would reach the whole machine.
func refuseUserNamespaces() error {
	const (
		load, equals = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		call, flags  = 0, 16 // offsets in seccomp_data, on a little-endian machine
	)
	filter := []unix.SockFilter{
		{Code: load, K: call},
		{Code: equals, K: unix.SYS_UNSHARE, Jt: 1},
		{Code: equals, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: flags},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSPC)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
