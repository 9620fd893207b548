BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE episode (
	number INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	recorded DOUBLE NOT NULL, 
	time DOUBLE, 
	conversation VARCHAR, 
	task_id VARCHAR, 
	task_type VARCHAR, 
	harness VARCHAR, 
	model VARCHAR, 
	canary VARCHAR, 
	turns BIGINT, 
	tokens BIGINT, 
	tool_errors BIGINT, 
	reward DOUBLE, 
	source VARCHAR, 
	project VARCHAR, 
	"commit" VARCHAR, 
	end_commit VARCHAR, 
	branch VARCHAR, 
	changed_files BOOLEAN, 
	task VARCHAR, 
	extra JSON, author VARCHAR, member VARCHAR, unsent INTEGER, ungraded_reason VARCHAR, 
	PRIMARY KEY (number), 
	UNIQUE (id)
);
INSERT INTO "episode" VALUES(1,'full',1.79891481677645850185e+09,1796119200.0,'c1','t1','mail','codex','m',NULL,3,900,1,0.5,'verified','/project','aaaa','bbbb','main',1,'Sort 邮件','{"memo": {"a": [1]}}','0123456789abcdef','dev',NULL,NULL);
INSERT INTO "episode" VALUES(2,'bare',1.79891481677645850185e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'The episode changed no file.');
INSERT INTO "episode" VALUES(3,'canary',1.79891481677645850185e+09,NULL,NULL,NULL,NULL,NULL,NULL,'k1',NULL,NULL,NULL,1.0,'verified',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE forgotten (
	"key" VARCHAR NOT NULL, 
	time DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "forgotten" VALUES('d844a53308717d163b3390fe9bec8ff6',1.79891482494076490397e+09);
CREATE TABLE lineage (
	"key" VARCHAR NOT NULL, 
	record VARCHAR NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "lineage" VALUES('02596df43b189d04','{"key": "02596df43b189d04", "fingerprints": [], "versions": ["02596df43b189d04"], "origins": ["/skills/risky"], "unrelated": ["/skills/mail", "b21972ede4de2889"], "entry_path": null}');
CREATE TABLE message_key (
	"key" VARCHAR NOT NULL, 
	episode_id VARCHAR NOT NULL, 
	is_copy BOOLEAN NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "message_key" VALUES('0123456789abcdef','full',0);
CREATE TABLE object (
	"key" VARCHAR NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "object" VALUES('b21972ede4de2889',X'7B2266696C6573223A207B22534B494C4C2E6D64223A202237326265343335366461386639653262336661653931636232653165643262656437653332666433393435303465353434666165393639363931323239393337227D2C20226E616D65223A20226D61696C227D');
CREATE TABLE offer (
	number INTEGER NOT NULL, 
	episode INTEGER NOT NULL, 
	skill VARCHAR NOT NULL, 
	version VARCHAR, 
	offered BOOLEAN NOT NULL, 
	p DOUBLE, 
	contract VARCHAR, 
	excluded VARCHAR, 
	PRIMARY KEY (number), 
	FOREIGN KEY(episode) REFERENCES episode (number), 
	UNIQUE (episode, skill)
);
INSERT INTO "offer" VALUES(1,1,'mail','b21972ede4de2889',1,0.5,'holds',NULL);
INSERT INTO "offer" VALUES(2,1,'risky','02596df43b189d04',0,NULL,'fails','no git');
CREATE TABLE outcome (
	number INTEGER NOT NULL, 
	episode INTEGER NOT NULL, 
	"key" VARCHAR NOT NULL, 
	reward DOUBLE NOT NULL, 
	source VARCHAR NOT NULL, 
	failure VARCHAR, 
	time DOUBLE, 
	note VARCHAR, 
	PRIMARY KEY (number), 
	FOREIGN KEY(episode) REFERENCES episode (number), 
	UNIQUE (episode, "key")
);
INSERT INTO "outcome" VALUES(1,1,'2eb359ecb9719347',1.0,'claimed',NULL,NULL,NULL);
INSERT INTO "outcome" VALUES(2,1,'ccfdd08c8f6d2fe7',0.5,'verified','other',1796119500.0,'Half');
INSERT INTO "outcome" VALUES(3,3,'5d6bf2546d62a151',1.0,'verified',NULL,NULL,NULL);
CREATE TABLE proposal (
	number INTEGER NOT NULL, 
	skill VARCHAR NOT NULL, 
	version VARCHAR, 
	action VARCHAR NOT NULL, 
	open BOOLEAN NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "proposal" VALUES(1,'mail','b21972ede4de2889','test',0);
CREATE TABLE read (
	number INTEGER NOT NULL, 
	episode INTEGER NOT NULL, 
	"key" VARCHAR NOT NULL, 
	id VARCHAR, 
	skill VARCHAR NOT NULL, 
	version VARCHAR, 
	via VARCHAR, 
	contract VARCHAR, 
	file VARCHAR, 
	size BIGINT, 
	time DOUBLE, 
	PRIMARY KEY (number), 
	FOREIGN KEY(episode) REFERENCES episode (number), 
	UNIQUE (episode, "key")
);
INSERT INTO "read" VALUES(1,1,'r1','r1','mail','b21972ede4de2889','served',NULL,'a.md',5,1796119201.0);
INSERT INTO "read" VALUES(2,1,'carried:risky','carried:risky','risky','02596df43b189d04','carried',NULL,NULL,NULL,NULL);
INSERT INTO "read" VALUES(3,3,'mail#1',NULL,'mail','b21972ede4de2889',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE reason_code (
	digest VARCHAR NOT NULL, 
	code VARCHAR NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "reason_code" VALUES('0123456789abcdef','delayed-obsolescence');
CREATE TABLE release (
	number INTEGER NOT NULL, 
	snapshot VARCHAR NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "release" VALUES(1,'{"number": 1, "time": "2027-01-02T18:33:37+00:00", "author": "maintainer", "summary": "pin mail", "previous": 0, "standings": [{"name": "mail", "origin": "/skills/mail", "version": "b21972ede4de2889", "state": "active", "pinned": true, "blocked": false, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "", "replaced_by": null, "parent": null, "record": null}], "holdout": 0, "selector": null, "ranker": null, "library": "47f41c1256d99a8076cae9c4ab1684113649968ed8f18251bb2313fb037ae08c"}');
INSERT INTO "release" VALUES(2,'{"number": 2, "time": "2027-01-02T18:33:39+00:00", "author": "maintainer", "summary": "block risky", "previous": 1, "standings": [{"name": "mail", "origin": "/skills/mail", "version": "b21972ede4de2889", "state": "active", "pinned": true, "blocked": false, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "", "replaced_by": null, "parent": null, "record": null}, {"name": "risky", "origin": "/skills/risky", "version": "02596df43b189d04", "state": "active", "pinned": false, "blocked": true, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "It deletes things.", "replaced_by": null, "parent": null, "record": null}], "holdout": 0, "selector": null, "ranker": null, "library": "47f41c1256d99a8076cae9c4ab1684113649968ed8f18251bb2313fb037ae08c"}');
INSERT INTO "release" VALUES(3,'{"number": 3, "time": "2027-01-02T18:33:39+00:00", "author": "maintainer", "summary": "restore risky", "previous": 2, "standings": [{"name": "mail", "origin": "/skills/mail", "version": "b21972ede4de2889", "state": "active", "pinned": true, "blocked": false, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "", "replaced_by": null, "parent": null, "record": null}, {"name": "risky", "origin": "/skills/risky", "version": "02596df43b189d04", "state": "active", "pinned": false, "blocked": false, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "", "replaced_by": null, "parent": null, "record": null}], "holdout": 0, "selector": null, "ranker": null, "library": "47f41c1256d99a8076cae9c4ab1684113649968ed8f18251bb2313fb037ae08c"}');
INSERT INTO "release" VALUES(4,'{"number": 4, "time": "2027-01-02T18:33:40+00:00", "author": "maintainer", "summary": "roll back to release 2", "previous": 1, "standings": [{"name": "mail", "origin": "/skills/mail", "version": "b21972ede4de2889", "state": "active", "pinned": true, "blocked": false, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "", "replaced_by": null, "parent": null, "record": null}, {"name": "risky", "origin": "/skills/risky", "version": "02596df43b189d04", "state": "active", "pinned": false, "blocked": true, "automatic": false, "p": null, "tested_since": null, "was_stable": false, "reason": "It deletes things.", "replaced_by": null, "parent": null, "record": null}], "holdout": 0, "selector": null, "ranker": null, "library": "47f41c1256d99a8076cae9c4ab1684113649968ed8f18251bb2313fb037ae08c"}');
CREATE TABLE rewrite (
	id VARCHAR NOT NULL, 
	time DOUBLE NOT NULL, 
	skill VARCHAR NOT NULL, 
	parent VARCHAR NOT NULL, 
	teacher VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	reason VARCHAR NOT NULL, 
	child VARCHAR, 
	gate VARCHAR, 
	PRIMARY KEY (id)
);
INSERT INTO "rewrite" VALUES('a1',1.79891482520382165908e+09,'mail','b21972ede4de2889','scripted','rejected','schema: no header',NULL,'schema');
CREATE TABLE selector (
	name VARCHAR NOT NULL, 
	time DOUBLE NOT NULL, 
	rival VARCHAR, 
	wins BOOLEAN NOT NULL, 
	reason VARCHAR NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "selector" VALUES('selector-0123456789',1.79891482520316815371e+09,NULL,0,'Too few to compare.');
CREATE TABLE token (
	digest VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	issued DOUBLE NOT NULL, 
	revoked DOUBLE, 
	PRIMARY KEY (digest)
);
INSERT INTO "token" VALUES('5de9a3a9dac26781ae745fa45afd939be8d64f155c9eaea3d014e62ac9144288','dev','agent',1.79891482139952921864e+09,NULL);
INSERT INTO "token" VALUES('9e61e2a92d20895dc465d4213069e66a9dc9baf4a2efb0e1df15cc0ea7aab4b9','gone','agent',1.79891482247090029721e+09,1.79891482365583753582e+09);
CREATE TABLE transcript (
	path VARCHAR NOT NULL, 
	stamp VARCHAR NOT NULL, 
	PRIMARY KEY (path)
);
INSERT INTO "transcript" VALUES('/transcripts/a.jsonl','0123');
CREATE TABLE version (
	version VARCHAR NOT NULL, 
	skill VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	first_seen DOUBLE NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "version" VALUES('b21972ede4de2889','mail','/skills/mail',1.79891481676894450189e+09);
INSERT INTO "version" VALUES('02596df43b189d04','risky','/skills/risky',1.79891481676894450189e+09);
CREATE INDEX ix_episode_canary ON episode (canary);
CREATE INDEX ix_episode_conversation ON episode (conversation);
CREATE INDEX offer_by_skill ON offer (skill, version, p, offered, contract, episode);
CREATE INDEX outcome_by_failure ON outcome (failure);
CREATE INDEX read_by_skill ON read (skill, version, via, episode);
CREATE INDEX ix_episode_unsent ON episode (unsent);
CREATE INDEX episode_by_time ON episode (time, recorded);
CREATE INDEX read_by_time ON read (time);
CREATE INDEX ix_message_key_episode_id ON message_key (episode_id);
COMMIT;
