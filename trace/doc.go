// Package trace reads, writes and validates .qtrace files: recordings of every
// function call that some threads made. Write one with [NewWriter], read one
// with [Open], and validate it with [Check]. Neither side holds more than a few
// chunks of calls in memory, whatever the size of the trace.
//
// The rest of this comment specifies the file format, version 1.
//
// # Fields
//
// A number is an unsigned LEB128 varint, and a signed number is zigzag-coded
// first. u32 and u64 are fixed-width and little-endian. A bool is a byte, 0 or 1.
// A string is a number, then that many bytes in any encoding. A list, written
// [x], is a count, then the items. Times are nanoseconds since the recording
// began. Fields are numbers unless said otherwise.
//
// A block is its size, then a string: the content itself if the string has that
// size, and otherwise a zstd frame of it. The size is at most 64 MiB, and at most
// 32768 times the string's (64 times in a list section).
//
// # Sections
//
// A file is the 8 bytes "\x89QTRACE\n", a u32 version, and then sections. A
// section is a four-letter tag, the u32 length of its payload (at most 64 MiB),
// a u32 CRC-32C of the tag, length and payload, and the payload.
//
// A reader skips sections whose tags it does not know, and whatever follows the
// fields that it knows in a record, a HEAD or a BODY. Any other change needs a
// new version, which older readers refuse.
//
// All sections but HEAD, BODY and TAIL are list sections: one block, holding
// records, each framed as a string. A list may go on in later sections with the
// same tag, and its records are numbered from 0 across them. Of CTXT and LOSS,
// only the last record counts. A module, function or thread comes before whatever
// refers to it.
//
//	CTXT  start (signed Unix seconds, nanoseconds), strings engine, version and
//	      statement, [string parameter], [strings setting and value], rows, native
//	      time and traced time (each a bool, then if true a signed number), bool
//	      committed, string error, [string crop function], [string note]
//	MODS  strings name, path, build id and hash, signed pid, base, size, signed
//	      load and unload times, bool recorded, [strings function and reason]
//	FUNC  string name, module, offset, string category, bytes Args, FloatArgs,
//	      UsedArgs and UsedFloatArgs, bool FloatResult, [string name, byte ValueKind],
//	      bool Inferred (false if the record ends first)
//	THRD  signed pid, signed tid, string name
//	LOSS  string why recording stopped early, [string name, count]
//	INDX  for each chunk, in file order: the offset of its HEAD, then its entry
//	SUMM  for each chunk, in file order: its summary
//	TREE  for each node: its number less its parent's less 1 (the parent is -1 at
//	      the top), thread, function, calls, time, stalled time, instructions
//	ATCH  string name, bool it continues the last record with that name, string data
//	DIRS  for each other list section that counts, in file order: string tag, offset
//
// TAIL is the last 20 bytes of a file; its payload is the u64 offset of DIRS. Any
// earlier DIRS and TAIL, left by adding to the file, are ignored. A
// file without it is cut off, and is read from its start up to the first section
// that is incomplete or fails its checksum. Calls that are then open are
// Unfinished, and end with their thread's last chunk.
//
// # Chunks
//
// A chunk is at most 262144 consecutive events of one thread, as a HEAD section
// followed by a BODY. A thread's calls have sequence numbers from 1, in the order
// in which they start, and a call's id is thread<<40 | sequence. A call belongs
// to the chunk in which it starts. The chunk's entry is:
//
//	thread, first sequence number, number of calls,
//	start time, length in time, bool the start time was read at the start count,
//	start count of instructions, length in instructions, stalled time,
//	open calls at the start, at the lowest point and at the end (at most 2^20)
//
// So a call that a chunk leaves open at depth d ends in the thread's next chunk
// whose lowest point is d or less. HEAD is four strings:
//
//   - The entry.
//   - A Bloom filter of the chunk's arguments and results, and of each 8 bytes of
//     its Integer and StackArguments values: n u64s, where n is a power of two up to
//     1024, or 0 to rule nothing out. With g = 0x9e3779b97f4a7c15, x = v*g and
//     h = (x ^ x>>32)*g >> 42, a value v sets bits h%64 and h>>6%64 of word h>>12%n.
//   - A block of endings, innermost first, one for each call of an earlier chunk
//     that ends here: time since the start, bool estimated, instructions since the
//     start, byte Flags>>8, result, bool float register 0 is known, its content,
//     and [spec, value] for the values read since the call's own chunk (at most 2^19 in all).
//   - A block with the opening stack, outermost first: for each call, its sequence
//     number less the one before less 1, and its function.
//
// A value is the number length<<2 | truncated<<1 | unreadable, then its data.
// BODY is five blocks: events, readings, columns, floats and values.
//
// An event starts with a byte: an op in the low 3 bits, and in the high 5 the
// instructions since the event before, where 31 means 31 plus a number that follows.
//
//	0  return
//	1  end without a result: byte Flags>>8
//	2  enter: function
//	3  enter: byte Flags, function
//	4  a reading of the clock
//	5  a reading that ends a stall, which began at the reading before
//	6  float registers: byte those now known, byte those that change
//	7  a value of the innermost call, which started in this chunk: spec
//
// Readings has, for each op 4 or 5, the time since the one before or the start.
// Floats has a u64 for each changed register, lowest first; a chunk starts with all
// zero and unknown. Values has a value for each op 7.
//
// Columns go by path: a chain of functions from the top of the thread. Paths are
// in order of first appearance, the opening stack's first. Each has a column for
// each register in its function's Args, with a row for each enter that is not
// StartedBefore, then a column with a row for each return. A column with no rows is
// left out. Any other is its first value and then, if it has more, one of:
//
//	0  they are all the same
//	1  each one's signed difference from the one before
//	2  the offset in the block at which an earlier column has the same differences
//
// # Times
//
// An enter or end takes its time from the readings around it in its chunk. The
// chunk's start serves as the first, but as an estimate unless the entry says
// that it was read there. The first of these rules that fits applies:
//
//  1. If the reading before has the same instruction count, the event is measured
//     at it. But an External enter is measured at a reading that directly follows
//     it with that count, if another enter or end directly precedes the enter or
//     another reading directly follows that one. Ops 6 and 7 are ignored in this.
//  2. If the reading after has the same count, the event is measured at it.
//  3. Between two readings, it is estimated in proportion to instructions, rounding down.
//  4. After the last reading, it is estimated at that reading.
//
// # Summaries
//
// A summary is [function less the one before], listing in order those with a call
// in the chunk, then the chunk's n slices, where n is its length in time brought
// into the range 1 to 32. Slice i starts length*i/n, rounded down, into the chunk.
// It is the number of calls that start in it (for the last, also at its end), and 1
// plus the tree node running at its midpoint, or 0 when none is or the slice is empty.
package trace
