-- canopy_spray: valve outputs that close when the companion computer goes quiet.
--
-- For ArduPilot 4.5 or later. Copy this file to APM/scripts on the SD card and set SCR_ENABLE
-- to 1. For each valve, set SERVOn_FUNCTION to a script function (94 to 109) and SERVOn_TRIM to
-- the pulse that means off. Outputs with any other function are never touched.
--
-- A command is the payload of a MAVLink TUNNEL message, little-endian:
--   "CSPRAY1", u32 time of issue on this autopilot's clock (ms), u16 lifetime (ms), u8 count,
--   count x (u8 the n of SERVOn, u16 pulse in us), u16 CRC-16/XMODEM of all that.
-- The script answers with the named value CSPRAY1: how many outputs it is driving. Broadcasts skip
-- a private port, so it answers on the channel of the last command, even one that it refused.

local MARK = "CSPRAY1"
local TUNNEL_ID, NAMED_VALUE_ID = 385, 251
local QUEUE_LENGTH = 8
local PERIOD_MS, REPORT_MS, MAX_LIFETIME_MS, CLOCK_SLACK_MS = 10, 250, 500, 50
local FIRST_SCRIPT_FUNCTION, LAST_SCRIPT_FUNCTION = 94, 109
local MAX_OUTPUTS = 32

local functions = {} -- by output; looking a parameter up is slow
local driven, obeyed_ms, lifetime_ms = 0, 0, 0
local reported_ms, channel = nil, nil

-- Signed, and right when the clock wraps.
local function since(earlier_ms, now_ms)
  return ((now_ms - earlier_ms + 0x800000) & 0xFFFFFF) - 0x800000
end

local function crc16(text)
  local crc = 0
  for _, byte in ipairs({ text:byte(1, -1) }) do
    local x = (crc >> 8) ~ byte
    x = x ~ (x >> 4)
    crc = ((crc << 8) ~ (x << 12) ~ (x << 5) ~ x) & 0xFFFF
  end
  return crc
end

local function script_function(output)
  functions[output] = functions[output] or param:get("SERVO" .. output .. "_FUNCTION") or 0
  local number = math.floor(functions[output])
  return number >= FIRST_SCRIPT_FUNCTION and number <= LAST_SCRIPT_FUNCTION and number
end

-- The mark is searched for, as the header before it depends on the firmware's version.
-- The checksum is needed, as ArduPilot also hands damaged messages to scripts.
local function newest_command()
  local newest
  for _ = 1, QUEUE_LENGTH do
    local message, from = mavlink:receive_chan()
    if not message then break end
    local start = message:find(MARK, 1, true)
    if start then newest, channel = message:sub(start), from end
  end
  local count = newest and newest:byte(#MARK + 7)
  if not count or count > MAX_OUTPUTS then return nil end
  local length = #MARK + 7 + 3 * count
  if #newest < length + 2 then return nil end
  local command = newest:sub(1, length)
  return crc16(command) == string.unpack("<I2", newest, length + 1) and command
end

local function obey(command, now_ms)
  local stamp_ms, life_ms, count, at = string.unpack("<i4I2B", command, #MARK + 1)
  local age_ms = since(stamp_ms, now_ms)
  life_ms = math.min(life_ms, MAX_LIFETIME_MS)
  if age_ms < -CLOCK_SLACK_MS or age_ms >= life_ms then return end -- held up on the way
  driven, obeyed_ms, lifetime_ms = 0, now_ms, life_ms - math.max(age_ms, 0)
  for _ = 1, count do
    local output, pulse_us
    output, pulse_us, at = string.unpack("<BI2", command, at)
    local number = script_function(output)
    if number then
      -- Without a scaled value to return to, an output keeps its pulse after the timeout.
      -- Zero is SERVOn_TRIM. The timeout runs in the firmware, even if this script dies.
      SRV_Channels:set_output_scaled(number, 0)
      SRV_Channels:set_output_pwm_chan_timeout(output - 1, pulse_us, lifetime_ms)
      driven = driven + 1
    end
  end
end

local function update()
  local now_ms = millis():toint()
  local command = newest_command()
  if command then obey(command, now_ms) end
  if since(obeyed_ms, now_ms) > lifetime_ms then driven = 0 end
  if not reported_ms or since(reported_ms, now_ms) >= REPORT_MS then
    reported_ms, functions = now_ms, {}
    if channel then
      mavlink:send_chan(channel, NAMED_VALUE_ID, string.pack("<i4fc10", now_ms, driven, MARK))
    end
  end
  return update, PERIOD_MS
end

mavlink:init(QUEUE_LENGTH, QUEUE_LENGTH)
mavlink:register_rx_msgid(TUNNEL_ID)
return update, PERIOD_MS
