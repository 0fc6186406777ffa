run(lambda do |request|
  sleep(request['PATH_INFO'][1..].to_i / 1000.0)
  [200, { 'Content-Length' => '2' }, ['ok']]
end)
