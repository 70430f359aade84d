package x86

// The integer, x87 and system instructions. See table for the notation.

const oneByteRows = `
l * 00,08,20       Eb:x Gb:r k=flags                # add or and
l * 01,09,21       E:x G:r k=flags
l * 02,0a,22       Gb:x Eb:r k=flags
l * 03,0b,23       G:x E:r k=flags
l * 04,0c,24,2c,34 Ab:x ib k=flags                  # ... sub xor
l * 05,0d,25,2d,35 A:x iz k=flags
l * 28,30          Eb:x Gb:r k=flags cancels        # sub xor
l * 29,31          E:x G:r k=flags cancels
l * 2a,32          Gb:x Eb:r k=flags cancels
l * 2b,33          G:x E:r k=flags cancels
l * 10             Eb:x Gb:r r=cf k=flags           # adc
l * 11             E:x G:r r=cf k=flags
l * 12             Gb:x Eb:r r=cf k=flags
l * 13             G:x E:r r=cf k=flags
l * 14,1c          Ab:x ib r=cf k=flags             # adc sbb
l * 15,1d          A:x iz r=cf k=flags
l * 18             Eb:x Gb:r r=cf k=flags cancels   # sbb
l * 19             E:x G:r r=cf k=flags cancels
l * 1a             Gb:x Eb:r r=cf k=flags cancels
l * 1b             G:x E:r r=cf k=flags cancels
l * 38,3a,84       Eb:r Gb:r k=flags                # cmp test
l * 39,3b,85       E:r G:r k=flags
l * 3c,a8          Ab:r ib k=flags
l * 3d,a9          A:r iz k=flags
l * 80/0,5,6       Eb:x ib k=flags                  # add sub xor
l * 81/0,5,6       E:x iz k=flags
l * 83/0,5,6       E:x ib k=flags
l * 80/1           Eb:x ib k=flags ones             # or
l * 81/1           E:x iz k=flags ones
l * 83/1           E:x ib k=flags ones
l * 80/4           Eb:x ib k=flags zero             # and
l * 81/4           E:x iz k=flags zero
l * 83/4           E:x ib k=flags zero
l * 80/2,3         Eb:x ib r=cf k=flags             # adc sbb
l * 81/2,3         E:x iz r=cf k=flags
l * 83/2,3         E:x ib r=cf k=flags
l * 80/7           Eb:r ib k=flags                  # cmp
l * 81/7           E:r iz k=flags
l * 83/7           E:r ib k=flags
l * f6/0,1         Eb:r ib k=flags                  # test
l * f7/0,1         E:r iz k=flags
l * f6/2           Eb:x                             # not
l * f7/2           E:x
l * f6/3           Eb:x k=flags                     # neg
l * f7/3           E:x k=flags
l * f6/4-7         Eb:r x=rax k=flags               # mul imul div idiv
l * f7/4,5         E:r A:x D:w k=flags              # mul imul
l * f7/6,7         E:r A:x D:x k=flags              # div idiv
l * 69             G:w E:r iz k=flags               # imul
l * 6b             G:w E:r ib k=flags
l * fe/0,1         Eb:x k=pf,af,zf,sf,of            # inc dec
l * ff/0,1         E:x k=pf,af,zf,sf,of

l * c0/0,1         Eb:x ib k=cf,of count            # rol ror
l * c1/0,1         E:x ib k=cf,of count
l * d0/0,1         Eb:x k=cf,of
l * d1/0,1         E:x k=cf,of
l * d2/0,1         Eb:x r=rcx w=cf,of
l * d3/0,1         E:x r=rcx w=cf,of
l * c0/2,3         Eb:x ib x=cf w=of                # rcl rcr
l * c1/2,3         E:x ib x=cf w=of
l * d0/2,3         Eb:x x=cf k=of
l * d1/2,3         E:x x=cf k=of
l * d2/2,3         Eb:x r=rcx x=cf w=of
l * d3/2,3         E:x r=rcx x=cf w=of
l * c0/4-7         Eb:x ib k=flags count            # shl shr sar
l * c1/4-7         E:x ib k=flags count
l * d0/4-7         Eb:x k=flags
l * d1/4-7         E:x k=flags
l * d2/4-7         Eb:x r=rcx w=flags
l * d3/4-7         E:x r=rcx w=flags

l * 88             Eb:w Gb:r                        # mov
l * 89             E:w G:r
l * 8a             Gb:w Eb:r
l * 8b,63          G:w E:r                          # mov movsxd
l * a0             Ab:w moffs
l * a1             A:w moffs
l * a2,a3          A:r moffs
l * b0-b7          Zb:w ib
l * b8-bf          Z:w iv
l * c6/0           Eb:w ib
l * c7/0           E:w iz
l * 8c/0-4         E:w                              # mov from a segment register
l * 8c/5           E:w unmovable
l * 8e/0,2-4       E:r                              # mov to a segment register
l * 8e/5           E:r unmovable
l * 8d/m           G:w address                      # lea
l * 86             Eb:x Gb:x                        # xchg
l * 87             E:x G:x
l * 90             Z:x A:x 90
l * 91-97          Z:x A:x
l * 98             A:x                              # cbw cwde cdqe
l * 99             A:r D:w                          # cwd cdq cqo
l * d7             x=rax r=rbx                      # xlat

l * 50-57          Z:r x=rsp                        # push
l * 68             iz x=rsp
l * 6a             ib x=rsp
l * ff/6           E:r x=rsp
l * 58-5f          Z:w x=rsp                        # pop
l * 8f/0           E:w x=rsp
l * c8             iwb x=rsp,rbp                    # enter
l * c9             x=rbp k=rsp                      # leave
l * 9c             x=rsp r=flags                    # pushf
l * 9d             x=rsp k=flags                    # popf
l * 9e             r=rax k=cf,pf,af,zf,sf           # sahf
l * 9f             w=rax r=cf,pf,af,zf,sf           # lahf
l * f5             x=cf                             # cmc
l * f8,f9          k=cf                             # clc stc
l * fa-fd                                           # cli sti cld std

l * a4,a5          x=rsi,rdi string                 # movs
l * a6,a7          x=rsi,rdi k=flags string         # cmps
l * aa,ab          x=rdi r=rax string               # stos
l * ac             x=rsi Ab:w string                # lods
l * ad             x=rsi A:w string
l * ae,af          x=rdi r=rax k=flags string       # scas
l * 6c-6f          x=rsi,rdi r=rdx string           # ins outs
l * e4-e7          x=rax ib                         # in out
l * ec-ef          x=rax r=rdx

l * 70-7f          rel8 branch cc
l * e0,e1          rel8 countbranch x=rcx r=zf      # loopne loope
l * e2             rel8 countbranch x=rcx           # loop
l * e3             rel8 countbranch r=rcx           # jrcxz
l * e8             rel32 call x=rsp
l * e9             rel32 jump
l * eb             rel8 jump
l * ff/2           E:r call* x=rsp
l * ff/4           E:r jump*
l * c3             return x=rsp
l * cc             trap fills                       # int3
l * f4             trap                             # hlt
l * cd             ib system x=all                  # int
l * f1             system x=all                     # int1
l * c2,ca          iw unmovable x=all               # ret n, retf n
l * cb,cf          unmovable x=all                  # retf iret
l * ff/m3,5        unmovable x=all                  # far call and jmp
l * c6/=f8         ib x=all                         # xabort
l * c7/=f8         iz unmovable x=all               # xbegin
`

const x87Rows = `
l * 9b                                              # fwait
l * d8             modrm
l * d9/m0,2-7
l * d9/=c0-d0,e0,e1,e4,e5,e8-ee,f0-ff
l * da,dc,de,df/m
l * da/=e9
l * da,db/=c0-c7   r=cf                             # fcmov
l * da,db/=c8-cf   r=zf
l * da,db/=d0-d7   r=cf,zf
l * da,db/=d8-df   r=pf
l * db/m0-3,5,7
l * db/=e2,e3
l * db,df/=e8-f7   k=flags                          # fucomi fcomi
l * dc,de/=c0-cf,e0-ff
l * dd/m0-4,6,7
l * dd/=c0-c7,d0-ef
l * de/=d9
l * df/=c0-c7
l * df/=e0         w=rax                            # fnstsw ax
`

const general0FRows = `
l *  00/0-5        x=all                            # sldt str lldt ltr verr verw
l *  01/m0-4,6,7   x=all                            # sgdt sidt lgdt lidt smsw lmsw invlpg
l n  01/=c8,c9,d1,d5,e8,ee,ef,fa-fd x=all           # monitor mwait xsetbv xend serialize rdpkru wrpkru ...
l n  01/=d0        r=rcx k=rax,rdx                  # xgetbv
l n  01/=d6        k=flags                          # xtest
l n  01/=f8        unmovable                        # swapgs
l n  01/=f9        k=rax,rcx,rdx                    # rdtscp
l 3  01/=ea                                         # saveprevssp
l 3  01/m5         w=flags                          # rstorssp
l *  02,03         G:x E:r k=zf                     # lar lsl
l *  05            system x=rax r=rdi,rsi,rdx,r10,r8,r9,flags k=rcx,r11
l *  34            system x=all                     # sysenter
l *  0b            trap                             # ud2
l *  b9,ff         modrm trap                       # ud1 ud0
l *  0d,18/m                                        # prefetch
l n  1c/m0                                          # cldemote
l 3  1e/=fa,fb                                      # endbr64 endbr32
l 3  1e/r1         Ey:x                             # rdssp: a nop without shadow stacks
l *  1f            modrm nop
l *  31            k=rax,rdx                        # rdtsc
l *  33            r=rcx k=rax,rdx                  # rdpmc
l *  a2            r=rax,rcx k=rax,rbx,rcx,rdx      # cpuid
l *  40-4f         G:x E:r cc                       # cmov
l *  80-8f         rel32 branch cc
l *  90-9f         Eb:w cc                          # set
l *  a0,a1         x=rsp                            # push fs, pop fs
l *  a8,a9         x=rsp unmovable                  # push gs, pop gs
l *  b2,b4/m       G:w                              # lss lfs
l *  b5/m          G:w unmovable                    # lgs
l *  a3            E:r G:r k=cf,pf,af,sf,of         # bt
l *  ba/4          E:r ib k=cf,pf,af,sf,of
l *  ab,b3,bb      E:x G:r k=cf,pf,af,sf,of         # bts btr btc
l *  ba/5-7        E:x ib k=cf,pf,af,sf,of
l *  a4,ac         E:x G:r ib k=flags count         # shld shrd
l *  a5,ad         E:x G:r r=rcx w=flags
l *  af            G:x E:r k=flags                  # imul
l *  b0            Eb:x Gb:r x=rax k=flags          # cmpxchg
l *  b1            E:x G:r x=rax k=flags
l *  c7/m1         x=rax,rdx r=rbx,rcx k=zf         # cmpxchg8b cmpxchg16b
l *  c0            Eb:x Gb:x k=flags                # xadd
l *  c1            E:x G:x k=flags
l *  b6,be         G:w Eb:r                         # movzx movsx
l *  b7,bf         G:w E:r
l n6 bc,bd         G:x E:r k=flags                  # bsf bsr: zero keeps the destination
l 3  b8,bc,bd      G:w E:r k=flags                  # popcnt tzcnt lzcnt
l n  c3/m          Gy:r                             # movnti
l *  c8-cf         Z:x                              # bswap
l n6 c7/r6,7       E:w k=flags                      # rdrand rdseed
l 3  c7/r7         Ey:w                             # rdpid
l n  ae/m0         r=vectors                        # fxsave
l n  ae/m1         w=vectors                        # fxrstor
lv n ae/m2,3                                        # ldmxcsr stmxcsr
l n  ae/m4,6       r=rax,rdx,vectors                # xsave xsaveopt
l n  c7/m4,5       r=rax,rdx,vectors                # xsavec xsaves
l n  ae/m5         r=rax,rdx w=vectors              # xrstor
l n  c7/m3         r=rax,rdx w=vectors              # xrstors
l n6 ae/m7                                          # clflush clflushopt
l 6  ae/m6                                          # clwb
l n  ae/=e8,f0,f8                                   # lfence mfence sfence
l 3  ae/r0         Ey:w                             # rdfsbase
l 3  ae/r1         Ey:w unmovable                   # rdgsbase
l 3  ae/r2,5,6     Ey:r                             # wrfsbase incssp umonitor
l 3  ae/r3         Ey:r unmovable                   # wrgsbase
l 62 ae/r6         Ey:r r=rax,rdx k=flags           # tpause umwait
`

const general0F38Rows = `
l n6  f0/m         G:w                              # movbe
l n6  f1/m         G:r
l 2   f0           Gy:x Eb:r                        # crc32
l 2   f1           Gy:x E:r
l 6   f6           Gy:x Ey:r x=cf                   # adcx
l 3   f6           Gy:x Ey:r x=of                   # adox
l 6   f8/m         Gy:r                             # movdir64b
l n   f9/m         Gy:r                             # movdiri
v n   f2,f5,f7     G:w B:r E:r k=flags              # andn bzhi bextr
v n   f3/1-3       B:w E:r k=flags                  # blsr blsmsk blsi
v 32  f5           G:w B:r E:r                      # pext pdep
v 2   f6           G:w B:w E:r r=rdx                # mulx
v 632 f7           G:w B:r E:r                      # shlx sarx shrx
`

const general0F3ARows = `
v 2   f0           G:w E:r ib                       # rorx
`
