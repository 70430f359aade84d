package x86

// The MMX, SSE, AVX and AVX-512 instructions. See table for the notation.
//
// A Set speaks of a vector register's low 64 bits, so a scalar instruction kills
// its destination, and does not read the register whose upper bits it only
// passes on. That goes for single precision too (cvtsi2ss, cvtsd2ss, sqrtss,
// movss between registers), although bits 32 to 63 live on: compilers leave
// garbage there.
//
// Rows that only EVEX has are coarse: V:x H:r W:r covers any of them that does
// not write ModRM.rm, mask destinations and unused VEX.vvvv included.

const vector0FRows = `
lve *    10          V:w W:r                        # movups movupd movss movsd
lve *    11          W:w V:r
ve  3    10/r        V:w H:r W:r                    # vmovss as a blend
ve  3    11/r        W:w H:r V:r
lve n32  12          V:w W:r                        # movlps movhlps movsldup movddup
lve 6    12/m        V:w                            # movlpd
lve n6   13,17,2b/m  V:r                            # movlps movhps movntps
lve n6   14,15       V:w H:r W:r                    # unpckl unpckh
lve n    16          V:w H:r W:r                    # movhps movlhps
lve 6    16/m        V:w H:r                        # movhpd
lve 3    16          V:w W:r                        # movshdup
lve n6   28          V:w W:r                        # movaps
lve n6   29          W:w V:r
l   n6   2a          V:w                            # cvtpi2ps
lve 32   2a          V:w Ey:r                       # cvtsi2ss cvtsi2sd
l   n6   2c,2d       W:r                            # cvtps2pi
lve 32   2c,2d       Gy:w W:r                       # cvtss2si cvtsd2si
lve n6   2e,2f       V:r W:r k=flags                # ucomis comis
lv  n6   50/r        Gy:w W:r                       # movmsk
lve *    51,5a       V:w W:r                        # sqrt, conversions between precisions
lv  n3   52,53       V:w W:r                        # rsqrt rcp
lve n6   54,56       V:w H:r W:r                    # and or
lve n6   55,57       V:w H:r W:r cancels            # andn xor
lve *    58,59,5c-5f V:w H:r W:r                    # add mul sub min div max
lve n63  5b          V:w W:r                        # cvtdq2ps cvtps2dq
lve 632  e6          V:w W:r                        # cvtpd2dq cvtdq2pd
lv  62   7c,7d,d0    V:w H:r W:r                    # hadd hsub addsub
lv  *    c2          V:w H:r W:r ib                 # cmp
lve n6   c6          V:w H:r W:r ib                 # shuf

lve 6    60-63,67-6d,d1-d5,da-de,e0-e5,ea-ee,f1-f6,fc-fe V:w H:r W:r
lve 6    d8,d9,df,e8,e9,ef,f8-fb V:w H:r W:r cancels # psub pandn pxor
lv  6    64-66,74-76 V:w H:r W:r cancels            # pcmpgt pcmpeq
lve 6    6e          V:w Ey:r                       # movd movq
lve 6    7e          Ey:w V:r
lve 3    7e          V:w W:r                        # movq
lve 6    d6          W:w V:r
lve 63   6f          V:w W:r                        # movdqa movdqu
lve 63   7f          W:w V:r
e   2    6f          V:w W:r
e   2    7f          W:w V:r
lve 632  70          V:w W:r ib                     # pshufd pshufhw pshuflw
l   6    71,72/r2,4,6 W:x ib                        # shifts by an immediate
l   6    73/r2,3,6,7 W:x ib
v   6    71,72/r2,4,6 H:w W:r ib
v   6    73/r2,3,6,7 H:w W:r ib
e   6    71/2,4,6    H:w W:r ib
e   6    72/0-2,4,6  H:w W:r ib
e   6    73/2,3,6,7  H:w W:r ib
lve 6    c4          V:w H:r Ey:r ib                # pinsrw
lve 6    c5/r        Gy:w W:r ib                    # pextrw
lv  6    d7/r        Gy:w W:r                       # pmovmskb
lve 6    e7/m        V:r                            # movntdq
lv  2    f0/m        V:w                            # lddqu
lv  6    f7/r        V:r W:r r=rdi                  # maskmovdqu
v   n    77          vzero

l   n    60-6b,6f,74-76,7f,d1-d5,d8-e5,e8-ef,f1-f6,f8-fe modrm # MMX
l   n    6e          Ey:r
l   n    7e          Ey:w
l   n    70          modrm ib
l   n    71,72/r2,4,6 ib
l   n    73/r2,6     ib
l   n    77                                         # emms
l   n    c4          Ey:r ib
l   n    c5/r        Gy:w ib
l   n    d7/r        Gy:w
l   n    e7/m
l   n    f7/r        r=rdi
l   3    d6/r        V:w                            # movq2dq
l   2    d6/r        W:r                            # movdq2q

v   n6   41,42,44-47,4a,4b/r                        # mask logic
v   n6   90          modrm                          # kmov
v   n6   91/m
v   n62  92/r        Ey:r
v   n62  93/r        Gy:w
v   n6   98,99/r     k=flags                        # kortest ktest

e   6    64-66,74-76 H:r W:r                        # comparisons into a mask
e   *    c2          H:r W:r ib
e   n6   78,79       V:w W:r                        # unsigned and 64-bit conversions
e   32   78,79       Gy:w W:r
e   632  7a          V:w W:r
e   6    7b          V:w W:r
e   32   7b          V:w Ey:r
`

const vector0F38Rows = `
l   n    00-0b,1c-1e modrm                          # MMX
lve 6    00,04,0b,28,2b,38-40,cf,dc-df V:w H:r W:r  # pshufb pmul pack pmin pmax aes
lv  6    01-03,05-0a V:w H:r W:r                    # phadd phsub psign
lv  6    29,37       V:w H:r W:r cancels            # pcmpeqq pcmpgtq
l   6    10,14,15    V:x W:r r=xmm0                 # blendv
lv  6    17          V:r W:r k=flags                # ptest
v   6    0e,0f       V:r W:r k=flags                # vtest
lve 6    1c-1e,20-25,30-35 V:w W:r                  # pabs pmovsx pmovzx
lv  6    41,db       V:w W:r                        # phminposuw aesimc
lve 6    2a/m        V:w                            # movntdqa
l   n    c8-ca,cc,cd V:x W:r                        # sha
l   n    cb          V:x W:r r=xmm0

ve  6    0c,0d,16,36,45-47 V:w H:r W:r              # vperm, shifts by a vector
ve  6    13,18,19,58,59,78,79 V:w W:r               # vcvtph2ps, broadcasts
ve  6    1a,5a/m     V:w
e   6    1b,5b/m     V:w
v   6    2c,2d,8c/m  V:w H:r                        # maskmov
v   6    2e,2f,8e/m  V:r H:r
v   6    90-93/m     V:x H:x r=vectors              # gathers, whose index is a vector
ve  6    96-9f,a6-af,b6-bf V:x H:r W:r              # fused multiply-add
ve  6    50-53,b4,b5 V:x H:r W:r                    # vpdp vpmadd52

e   6    10-12,14,15,1f,26,27,29,2c,2d,37,42-44,4c-4f,54,55,62,64-66 V:x H:r W:r
e   6    70-73,75-77,7d-7f,83,88,89,8d,8f,c4,c8,ca-cd V:x H:r W:r
e   6    63,8a,8b    W:x V:r                        # compress
e   6    7a-7c/r     V:w Ey:r                       # broadcasts of a general register
e   6    90-93/m     V:x r=vectors                  # gathers
e   6    a0-a3/m     r=vectors                      # scatters
e   3    10-15,20-25,30-35 W:x V:r                  # narrowing moves
e   3    26,27,52,72 V:x H:r W:r
e   3    28-2a,38-3a/r V:x W:r                      # moves from and to a mask
e   2    68,72       V:x H:r W:r
`

const vector0F3ARows = `
l   n    0f          modrm ib                       # MMX palignr
lve 6    08-0b       V:w W:r ib                     # round
lv  6    0c-0e,40,41 V:w H:r W:r ib                 # blend dpps
lve 6    0f,21,42,44,ce,cf V:w H:r W:r ib           # palignr insertps mpsadbw pclmul gf2p8
lve 6    14-17       Ey:w V:r ib                    # pextr extractps
lve 6    20,22       V:w H:r Ey:r ib                # pinsr
lv  6    60          V:r W:r ib r=rax,rdx k=xmm0,flags # pcmpestrm
lv  6    61          V:r W:r ib r=rax,rdx k=rcx,flags  # pcmpestri
lv  6    62          V:r W:r ib k=xmm0,flags        # pcmpistrm
lv  6    63          V:r W:r ib k=rcx,flags         # pcmpistri
l   n    cc          V:x W:r ib                     # sha1rnds4
lv  6    df          V:w W:r ib                     # aeskeygenassist

ve  6    00,01,04,05 V:w W:r ib                     # vperm
v   6    02,06,46    V:w H:r W:r ib                 # vpblendd vperm2
ve  6    18,38       V:w H:r W:r ib                 # vinsert
ve  6    19,1d,39    W:w V:r ib                     # vextract vcvtps2ph
v   6    30-33/r     ib                             # kshift
v   6    4a-4c       V:w H:r W:r L:r ib             # vblendv
v   6    5c-5f,68-6f,78-7f V:w H:r W:r L:r ib       # four-operand multiply-add

e   6    03,1a,23,25-27,3a,43,50,51,54-57,66,67,70-73 V:x H:r W:r ib
e   6    1e,1f,3e,3f H:r W:r ib                     # comparisons into a mask
e   6    1b,3b       W:w V:r ib                     # vextract
`
