module github.com/riverqueue/river/lockstridebench

go 1.26.0

require (
	github.com/riverqueue/river v0.51.3
	github.com/riverqueue/river/rivertype v0.51.3
)

require (
	github.com/riverqueue/river/rivershared v0.51.3 // indirect
	github.com/tidwall/gjson v1.20.0 // indirect
	github.com/tidwall/match v1.2.0 // indirect
	github.com/tidwall/pretty v1.2.1 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
)
