apiVersion: v2
name: hexhail
description: Ride matching on Kafka
version: 0.2.0
appVersion: 0.2.0
