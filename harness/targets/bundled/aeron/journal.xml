<?xml version="1.0" encoding="UTF-8"?>
<!-- Schema 3 in layout B. Layout A ends each message before its OMS order ids, under the same version. -->
<sbe:messageSchema xmlns:sbe="http://fixprotocol.io/2016/sbe" package="lockstride.sbe" id="3" version="1" byteOrder="littleEndian">
  <types>
    <composite name="messageHeader">
      <type name="blockLength" primitiveType="uint16"/>
      <type name="templateId" primitiveType="uint16"/>
      <type name="schemaId" primitiveType="uint16"/>
      <type name="version" primitiveType="uint16"/>
    </composite>
    <enum name="BooleanType" encodingType="uint8">
      <validValue name="FALSE">0</validValue>
      <validValue name="TRUE">1</validValue>
    </enum>
    <enum name="TerminalStatus" encodingType="uint8">
      <validValue name="FILLED">2</validValue>
      <validValue name="CANCELLED">3</validValue>
      <validValue name="REJECTED">4</validValue>
    </enum>
  </types>
  <sbe:message name="JournalTrade" id="1">
    <field id="1" name="egressSeq" type="int64"/>
    <field id="2" name="tradeId" type="int64"/>
    <field id="3" name="marketId" type="int32"/>
    <field id="4" name="takerOrderId" type="int64"/>
    <field id="5" name="takerUserId" type="int64"/>
    <field id="6" name="makerOrderId" type="int64"/>
    <field id="7" name="makerUserId" type="int64"/>
    <field id="8" name="price" type="int64"/>
    <field id="9" name="quantity" type="int64"/>
    <field id="10" name="takerIsBuy" type="BooleanType"/>
    <field id="11" name="timestamp" type="int64"/>
    <field id="12" name="takerOmsOrderId" type="int64"/>
    <field id="13" name="makerOmsOrderId" type="int64"/>
  </sbe:message>
  <sbe:message name="JournalTerminal" id="2">
    <field id="1" name="egressSeq" type="int64"/>
    <field id="2" name="orderId" type="int64"/>
    <field id="3" name="userId" type="int64"/>
    <field id="4" name="marketId" type="int32"/>
    <field id="5" name="status" type="TerminalStatus"/>
    <field id="6" name="timestamp" type="int64"/>
    <field id="7" name="omsOrderId" type="int64"/>
  </sbe:message>
</sbe:messageSchema>
