apiVersion: v2
name: ebbtrace
description: Explains why a Pod or Node terminates slowly, from what the kernel saw
type: application
# The programs, the packages and the image take their version from this line.
version: &version 0.2.0
appVersion: *version
kubeVersion: ">=1.29.0-0"
