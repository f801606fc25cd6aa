# The sample's finance domain, as a team would write it for OPA.
package gate

baseline := {
	"rt:assistant": {"dataDomains": {"finance"}, "operations": {"query", "write"}},
	"rt:decision": {"dataDomains": {"finance"}, "operations": {"query", "export"}},
	"rt:maintain": {"dataDomains": set(), "operations": {"deploy", "restart"}},
	"pd:finance": {"dataDomains": {"finance"}, "operations": {"query", "write", "approve"}},
}

dimension := concat("", ["pd:", input.caller]) if input.caller != ""

else := concat("", ["rt:", input.domain])

allow if {
	input.subject != ""
	startswith(input.path, "/agents/finance.")
	input.operation in baseline[dimension].operations
	input.dataDomain in baseline[dimension].dataDomains
}
