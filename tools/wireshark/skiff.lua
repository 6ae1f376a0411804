-- SPDX-License-Identifier: GPL-2.0
--
-- Wireshark dissectors for the skiff_ib and skiff_tcp links. Each takes our own framing off,
-- and hands the rest to Wireshark's InfiniBand dissector. The formats are those of
-- include/uapi/rdma/skiff_ib.h and Documentation/tcp.rst.

local infiniband = Dissector.get("infiniband")
-- That one begins at the LRH. RoCEv2's begins at the BTH.
local roce = DissectorTable.get("udp.port"):get_dissector(4791)

-- Add fields that follow each other from an offset on: { field, length }.
local function add_fields(tree, tvb, offset, layout)
	for _, entry in ipairs(layout) do
		if offset + entry[2] > tvb:len() then
			return
		end
		tree:add(entry[1], tvb(offset, entry[2]))
		offset = offset + entry[2]
	end
end

-- skiff_ib

local PACKET, CELL, HELLO, BYE, MEMBER = 1, 2, 3, 4, 5
local IB_TYPES = { "Packet", "Cell", "Hello", "Bye", "Member" }
local IB_HEADER, CELL_HEADER = 4, 16

local ib = Proto("skiff_ib", "skiff InfiniBand in UDP")
local f = {
	version = ProtoField.uint8("skiff_ib.version", "Version"),
	type = ProtoField.uint8("skiff_ib.type", "Type", base.DEC, IB_TYPES),
	reserved = ProtoField.bytes("skiff_ib.reserved", "Reserved"),
	train = ProtoField.uint32("skiff_ib.train", "Train"),
	slid = ProtoField.uint16("skiff_ib.slid", "Source LID"),
	train_len = ProtoField.uint16("skiff_ib.train_len", "Length of the train"),
	packet_len = ProtoField.uint16("skiff_ib.packet_len", "Length of its packets"),
	offset = ProtoField.uint16("skiff_ib.offset", "Offset"),
	flags = ProtoField.uint8("skiff_ib.flags", "Flags", base.HEX),
	port = ProtoField.uint8("skiff_ib.port", "Switch port"),
	timeout = ProtoField.uint16("skiff_ib.timeout", "Time-out in seconds"),
	session = ProtoField.uint64("skiff_ib.session", "Session", base.HEX),
	echo = ProtoField.uint64("skiff_ib.echo", "Echo", base.HEX),
	neighbour_lid = ProtoField.uint16("skiff_ib.neighbour_lid", "Neighbour's LID"),
	sm_lid = ProtoField.uint16("skiff_ib.sm_lid", "Subnet manager's LID"),
	reason = ProtoField.uint8("skiff_ib.reason", "Reason", base.DEC,
				  { "Unplugged", "Disabled", "Switch full", "Duplicate GUID" }),
	address = ProtoField.ipv6("skiff_ib.address", "Address"),
	guid = ProtoField.uint64("skiff_ib.guid", "GUID", base.HEX),
	serial = ProtoField.uint32("skiff_ib.serial", "Serial"),
	lid = ProtoField.uint16("skiff_ib.lid", "LID"),
	lmc = ProtoField.uint8("skiff_ib.lmc", "LMC"),
	state = ProtoField.uint8("skiff_ib.state", "Port state", base.DEC,
				 { "Down", "Init", "Armed", "Active" }),
}
ib.fields = f

local function with_endport(layout)
	for _, entry in ipairs({ { f.guid, 8 }, { f.serial, 4 }, { f.lid, 2 }, { f.lmc, 1 },
				 { f.state, 1 } }) do
		table.insert(layout, entry)
	end
	return layout
end

local IB_LAYOUTS = {
	[CELL] = { { f.train, 4 }, { f.slid, 2 }, { f.train_len, 2 }, { f.packet_len, 2 },
		   { f.offset, 2 } },
	[HELLO] = with_endport({ { f.flags, 1 }, { f.port, 1 }, { f.timeout, 2 }, { f.session, 8 },
				 { f.echo, 8 }, { f.neighbour_lid, 2 }, { f.sm_lid, 2 },
				 { f.reserved, 4 } }),
	[BYE] = { { f.reason, 1 }, { f.reserved, 3 }, { f.echo, 8 } },
	[MEMBER] = with_endport({ { f.port, 1 }, { f.reserved, 3 }, { f.echo, 8 },
				  { f.address, 16 } }),
}

-- By sender and train: the offset that is next, and the start of a packet that is not yet whole.
local trains
-- By frame number: the packets that its cell has made whole.
local completed

function ib.init()
	trains, completed = {}, {}
end

local function reassemble(tvb, pinfo)
	local key = tostring(pinfo.src) .. tvb(4, 6):bytes():tohex()
	local train_len, packet_len = tvb(10, 2):uint(), tvb(12, 2):uint()
	local offset, body = tvb(14, 2):uint(), tvb:raw(CELL_HEADER)
	local train, packets = trains[key], {}
	local next_offset = offset + #body

	if packet_len == 0 then
		return packets
	end
	-- After a lost cell, go on with the next packet that begins.
	if train and train.next_offset == offset and train.part then
		body = train.part .. body
	elseif -offset % packet_len < #body then
		body = body:sub(-offset % packet_len + 1)
	else
		body = nil
	end
	while body and (#body >= packet_len or (#body > 0 and next_offset >= train_len)) do
		table.insert(packets, body:sub(1, packet_len))
		body = body:sub(packet_len + 1)
	end
	trains[key] = next_offset < train_len and { next_offset = next_offset, part = body } or nil
	return packets
end

function ib.dissector(tvb, pinfo, root)
	if tvb:len() < IB_HEADER or tvb(0, 1):uint() ~= 1 then
		return 0
	end

	local kind = tvb(1, 1):uint()
	local tree = root:add(ib, kind == PACKET and tvb(0, IB_HEADER) or tvb())

	pinfo.cols.protocol = "skiff_ib"
	pinfo.cols.info = IB_TYPES[kind] or "Unknown"
	add_fields(tree, tvb, 0, { { f.version, 1 }, { f.type, 1 } })
	add_fields(tree, tvb, IB_HEADER, IB_LAYOUTS[kind] or {})
	if kind == PACKET and tvb:len() > IB_HEADER then
		infiniband:call(tvb(IB_HEADER):tvb(), pinfo, root)
	elseif kind == CELL and tvb:len() > CELL_HEADER then
		completed[pinfo.number] = completed[pinfo.number] or reassemble(tvb, pinfo)
		for _, packet in ipairs(completed[pinfo.number]) do
			if #packet > IB_HEADER then
				local bytes = ByteArray.new(packet:sub(IB_HEADER + 1), true)

				infiniband:call(bytes:tvb("Reassembled packet"), pinfo, root)
			end
		end
	end
	return tvb:len()
end

DissectorTable.get("udp.port"):add("14791-14792", ib)

-- skiff_tcp

local MAGIC, GREETING, PREFIX, BTH, ICRC = 0x736b6966, 40, 8, 12, 4
local GREETING_TYPES = { "OPEN", "ASK", "YES" }
local UD, CNP, XRC = 3, 4, 5
-- The InfiniBand dissector has 16 bits for a packet's length.
local MAX_SHOWN = 32768

-- The extended headers of each of RC's opcodes, in bytes.
local EXTENDED = {
	[3] = 4, [5] = 4, [6] = 16, [9] = 4, [10] = 16, [11] = 20, [12] = 16, [13] = 4, [15] = 4,
	[16] = 4, [17] = 4, [18] = 12, [19] = 28, [20] = 28, [22] = 4, [23] = 4, [28] = 20, [29] = 16,
}

local tcp = Proto("skiff_tcp", "skiff RDMA over TCP")
local g = {
	magic = ProtoField.string("skiff_tcp.magic", "Magic"),
	version = ProtoField.uint8("skiff_tcp.version", "Version"),
	type = ProtoField.uint8("skiff_tcp.type", "Greeting", base.DEC, GREETING_TYPES),
	lane = ProtoField.uint8("skiff_tcp.lane", "Lane"),
	tos = ProtoField.uint8("skiff_tcp.tos", "TOS", base.HEX),
	source = ProtoField.ipv6("skiff_tcp.source", "Sender"),
	nonce = ProtoField.bytes("skiff_tcp.nonce", "Nonce"),
	mtu = ProtoField.uint32("skiff_tcp.log_mtu", "Path MTU, log2", base.DEC, nil, 0xf0000000),
	length = ProtoField.uint32("skiff_tcp.length", "Payload", base.DEC, nil, 0x0fffff00),
	class = ProtoField.uint32("skiff_tcp.traffic_class", "Traffic class", base.DEC, nil, 0xff),
	label = ProtoField.uint32("skiff_tcp.flow_label", "Flow label", base.HEX, nil, 0x0fffff00),
	hops = ProtoField.uint32("skiff_tcp.hop_limit", "Hop limit", base.DEC, nil, 0xff),
}
tcp.fields = g

local function header_len(opcode)
	local transport, operation = math.floor(opcode / 32), opcode % 32
	local is_response = operation >= 13 and operation <= 18

	if transport == CNP then
		return BTH
	end
	return BTH + (EXTENDED[operation] or 0) + (transport == UD and 8 or 0) +
	       (transport == XRC and not is_response and 4 or 0)
end

-- No record begins with the magic number, which would make its MTU 128.
local function message_len(tvb, _, offset)
	if tvb(offset, 4):uint() == MAGIC then
		return GREETING
	end
	return PREFIX + header_len(tvb(offset + PREFIX, 1):uint()) + tvb(offset, 4):bitfield(4, 20)
end

local function dissect_message(tvb, pinfo, root)
	pinfo.cols.protocol = "skiff_tcp"
	if tvb(0, 4):uint() == MAGIC then
		pinfo.cols.info = GREETING_TYPES[tvb(5, 1):uint()] or "Unknown greeting"
		add_fields(root:add(tcp, tvb()), tvb, 0,
			   { { g.magic, 4 }, { g.version, 1 }, { g.type, 1 }, { g.lane, 1 },
			     { g.tos, 1 }, { g.source, 16 }, { g.nonce, 16 } })
		return tvb:len()
	end

	local tree = root:add(tcp, tvb(0, PREFIX))
	local payload = tvb(0, 4):bitfield(4, 20)
	local headers = header_len(tvb(PREFIX, 1):uint())
	local shown = math.min(payload, MAX_SHOWN + payload % 4)
	local packet = tvb:raw(PREFIX, math.min(headers + shown, tvb:len() - PREFIX))

	for index, field in ipairs({ g.mtu, g.length, g.class, g.label, g.hops }) do
		tree:add(field, tvb(index <= 3 and 0 or 4, 4))
	end
	-- Make it one large packet, with a pad and an ICRC of zeros.
	packet = packet .. string.rep("\0", -payload % 4 + ICRC)
	roce:call(ByteArray.new(packet, true):tvb("Record as a packet"), pinfo, root)
	return tvb:len()
end

function tcp.dissector(tvb, pinfo, root)
	dissect_tcp_pdus(tvb, root, PREFIX + 1, message_len, dissect_message)
	return tvb:len()
end

DissectorTable.get("tcp.port"):add(4791, tcp)
