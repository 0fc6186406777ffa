apiVersion: v2
name: ebbtrace
description: Explains why a Pod or Node terminates slowly, from what the kernel saw
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
