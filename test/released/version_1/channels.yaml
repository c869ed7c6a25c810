channels: [TSL.TSL, TSL.SL, TSL.TS, Luv.v, TSL.S]
clusters: 5
format_version: 1
