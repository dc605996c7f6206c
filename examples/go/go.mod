module cotally

go 1.19
