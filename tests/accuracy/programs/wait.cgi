#!/bin/sh
sleep $((${PATH_INFO#/} / 1000))
printf 'Content-Type: text/plain\r\n\r\nok'
