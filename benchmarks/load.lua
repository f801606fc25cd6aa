-- Sends requests that were signed beforehand, and counts the replies that are not as expected.
local threads, requests, sent = {}, {}, 0
local wanted, forbidden
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("[^%z]+") do
    requests[#requests + 1] = request
  end
  wanted, forbidden = args[2], {unpack(args, 3)}
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function response(status, headers, body)
  local right = status == 200 and body:find(wanted, 1, true)
  for _, text in ipairs(forbidden) do
    right = right and not body:find(text, 1, true)
  end
  if not right then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    "%f %f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout))
end
