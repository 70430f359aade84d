//go:build !amd64

package spool

func (p *Packer) pack(dst, src []byte, limit int) (written, read int) {
	return p.packPortable(dst, src, limit)
}
