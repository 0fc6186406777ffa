<?php
$end = microtime(true) + (int) substr($_SERVER['REQUEST_URI'], 1) / 1000;
// A signal ends a sleep early.
while (microtime(true) < $end) {
    usleep(200000);
}
echo 'ok';
