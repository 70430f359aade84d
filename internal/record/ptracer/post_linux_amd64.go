package ptracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// post hands our files to a held process, which may belong to another user and so
// cannot open them. It is a socket pair that the process makes, of which we take one end.
type post struct {
	*hold
	ours   int
	theirs uint64
	// scratch is stack memory for the arguments of system calls.
	scratch uint64
}

func (h *hold) openPost() (*post, error) {
	const scratchSize = 128
	process, err := unix.PidfdOpen(h.PID, 0)
	if err != nil {
		return nil, fmt.Errorf("recording workers needs Linux 5.6 or later: %w", err)
	}
	defer unix.Close(process)
	th := h.threads[0]
	if err := h.borrow(th); err != nil {
		return nil, err
	}
	p := &post{hold: h, scratch: (th.borrowed.frame - scratchSize) &^ 7}
	if _, err := h.syscall(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0, p.scratch); err != nil {
		return nil, fmt.Errorf("make a socket in process %d: %w", h.PID, err)
	}
	pair, err := h.read(p.scratch, 8)
	if err != nil {
		return nil, err
	}
	p.theirs = uint64(word(pair))
	p.ours, err = unix.PidfdGetfd(process, int(word(pair[4:])), 0)
	p.closeTheirs(uint64(word(pair[4:])))
	if err != nil {
		p.closeTheirs(p.theirs)
		return nil, fmt.Errorf("recording workers needs pidfd_getfd, of Linux 5.6 or later: %w", err)
	}
	return p, nil
}

func (p *post) close() {
	_ = unix.Close(p.ours)
	p.closeTheirs(p.theirs)
}

// closeTheirs leaves the socket as the descriptor that the stub closes if we die.
func (p *post) closeTheirs(fd uint64) {
	_, _ = p.syscall(unix.SYS_CLOSE, fd) // cannot fail while the process lives
	if fd != p.theirs {
		p.threads[0].borrowed.fd = p.theirs
	}
}

// mapFile maps a file of ours in the process, at addr unless that is zero.
func (p *post) mapFile(file *os.File, addr, size, protection uint64) (uint64, error) {
	fd, err := p.deliver(file)
	if err == nil {
		defer p.closeTheirs(fd)
		addr, err = p.mapDescriptor(fd, addr, size, protection)
	}
	if err != nil {
		return 0, fmt.Errorf("map memory in process %d: %w; check its limits on memory and open files", p.PID, err)
	}
	return addr, nil
}

// deliver returns the descriptor that the process has for a file.
func (p *post) deliver(file *os.File) (uint64, error) {
	rights := unix.UnixRights(int(file.Fd()))
	if err := unix.Sendmsg(p.ours, nil, rights, nil, unix.MSG_DONTWAIT); err != nil {
		return 0, err
	}
	// A msghdr with no name and no data, and then room for the control message.
	control := p.scratch + unix.SizeofMsghdr
	message, _ := binary.Append(nil, binary.LittleEndian, []uint64{0, 0, 0, 0, control, uint64(len(rights)), 0})
	if err := p.write(p.scratch, append(message, make([]byte, len(rights))...)); err != nil {
		return 0, err
	}
	if _, err := p.syscall(unix.SYS_RECVMSG, p.theirs, p.scratch, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC); err != nil {
		return 0, err
	}
	got, err := p.read(control, uint64(len(rights)))
	if err != nil {
		return 0, err
	}
	if string(got[:unix.SizeofCmsghdr]) != string(rights[:unix.SizeofCmsghdr]) {
		return 0, errors.New("it was refused a descriptor")
	}
	return uint64(word(got[unix.SizeofCmsghdr:])), nil
}

func word(data []byte) uint32 { return binary.LittleEndian.Uint32(data) }

func long(data []byte) uint64 { return binary.LittleEndian.Uint64(data) }
